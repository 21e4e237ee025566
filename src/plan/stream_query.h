#pragma once

#include "plan/binder.h"

namespace lakeload {

/// Binds a stream's query with the scan `rows` as its STREAM relation. Fails unless those can go through the query
/// batch by batch.
Result<BoundQuery> BindOverStream(const PlanContext& context, const SqlSource& source, const Query& query,
                                  BoundQuery rows);

}  // namespace lakeload
