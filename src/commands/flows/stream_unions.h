#pragma once

#include <vector>

#include "plan/binder.h"

namespace lakeload {

/// A query over a UNION ALL of streams gives the same rows as one query for each of them, which these are, in their
/// order. Any other query comes back alone.
Result<std::vector<QueryPtr>> SplitStreamUnion(const PlanContext& context, const SqlSource& source,
                                               const QueryPtr& query);

}  // namespace lakeload
