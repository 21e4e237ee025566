#pragma once

#include "plan/plan.h"

namespace lakeload {

/// DuckDB calls a function for each 2,048 rows, and so few cost a pandas UDF more than its own work. This moves calls
/// of held functions into the scan, which gives them larger batches. It does so only where the query has no filter,
/// limit or join, so that a function meets no row that it would have been spared.
BoundQuery WithCallsInScan(const BoundQuery& query);

}  // namespace lakeload
