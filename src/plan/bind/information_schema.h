#pragma once

#include <optional>
#include <vector>

#include "catalog/principals.h"
#include "plan/binder.h"

namespace lakeload {

/// The grants that reach an object, the inherited ones too. Whoever does not manage it sees only their own.
Result<std::vector<GrantRecord>> ShownGrants(const Resolver& resolver, const CatalogObject& object);

/// Nothing unless the name is `[catalog.]information_schema.view`. The rows are those that the principal may see.
Result<std::optional<BoundQuery>> BindInformationSchema(const PlanContext& context, const QualifiedName& name);

}  // namespace lakeload
