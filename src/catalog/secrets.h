#pragma once

#include <string>

#include "catalog/resolver.h"
#include "cloud/access.h"

namespace lakeload {

/// The keys of storage credentials and the options of connections lie in a file of their own, which only the
/// warehouse's owner can read.
Status StoreSecret(const std::string& warehouse, const std::string& id, const CloudAccess& keys);
Result<CloudAccess> ReadSecret(const std::string& warehouse, const std::string& id);
Status StoreConnection(const std::string& warehouse, const std::string& id, const Connection& connection);
Result<Connection> ReadConnection(const std::string& warehouse, const CatalogObject& object);
Status DeleteSecret(const std::string& warehouse, const std::string& id);

}  // namespace lakeload
