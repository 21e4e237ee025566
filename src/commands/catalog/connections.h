#pragma once

#include <span>
#include <string_view>

#include "commands/context.h"
#include "plan/source_kind.h"
#include "sql/governance.h"

namespace lakeload {

Result<const ConnectionType*> ConnectionTypeNamed(std::string_view name);

/// What CREATE or ALTER CONNECTION is to store, if the principal may. It has no name yet.
Result<Connection> ConnectionOf(const Resolver& resolver, std::string_view type, std::span<const SqlOption> options);

/// With those options that are no secret.
Result<CommandResult> DescribeConnections(const Catalog& catalog, std::span<const CatalogObject> objects);

}  // namespace lakeload
