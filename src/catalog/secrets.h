#pragma once

#include <string>

#include "cloud/access.h"

namespace lakeload {

/// The keys of storage credentials lie in a file of their own, which only the warehouse's owner can read.
Status StoreSecret(const std::string& warehouse, const std::string& id, const CloudAccess& keys);
Result<CloudAccess> ReadSecret(const std::string& warehouse, const std::string& id);
Status DeleteSecret(const std::string& warehouse, const std::string& id);

}  // namespace lakeload
