#pragma once

#include <vector>

#include "plan/binder.h"
#include "sql/expr.h"

namespace lakeload {

/// The rows of these files, ordered so that rows which are close in all the columns lie close together.
Result<BoundQuery> PlanZOrder(const PlanContext& context, const SqlSource& source, const Snapshot& table,
                              const std::vector<AddFile>& files, std::span<const QualifiedName> columns);

}  // namespace lakeload
