#pragma once

#include <string>

#include <map>
#include <optional>
#include "catalog/resolver.h"
#include "cloud/access.h"

namespace lakeload {

/// The keys of storage credentials, the options of connections and the values of secret scopes lie in a file of their
/// own, which only the warehouse's owner can read.
Status StoreSecret(const std::string& warehouse, const std::string& id, const CloudAccess& keys);
Result<CloudAccess> ReadSecret(const std::string& warehouse, const std::string& id);
Status StoreConnection(const std::string& warehouse, const std::string& id, const Connection& connection);
Result<Connection> ReadConnection(const std::string& warehouse, const CatalogObject& object);
/// A key without a value is removed.
Status ChangeScopeValues(const std::string& warehouse, const std::string& id,
                         const std::map<std::string, std::optional<std::string>>& changes);
Result<std::map<std::string, std::string>> ReadScopeValues(const std::string& warehouse, const std::string& id);
Status DeleteSecret(const std::string& warehouse, const std::string& id);

}  // namespace lakeload
