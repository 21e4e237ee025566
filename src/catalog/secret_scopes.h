// The secrets of secret() and of `dbutils.secrets`. Names of scopes and keys ignore letter case.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/resolver.h"

namespace lakeload {

/// Needs READ SECRET. Where the catalog lacks the scope, an administrator gets the environment's
/// LAKELOAD_SECRET_SCOPE__KEY. The session redacts the value from then on.
Result<std::optional<std::string>> FindScopedSecret(const Resolver& resolver, std::string_view scope,
                                                    std::string_view key);
Failure SecretNotFound(std::string_view scope, std::string_view key);
/// The keys, from the same places.
Result<std::vector<std::string>> ListScopedSecrets(const Resolver& resolver, std::string_view scope);

}  // namespace lakeload
