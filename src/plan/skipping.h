#pragma once

#include <functional>
#include <optional>

#include "delta/statistics/file_statistics.h"
#include "plan/typed_expr.h"

namespace lakeload {

/// What is known of a column in one file. Null for a column of something else.
using RangeLookup = std::function<const ValueRange*(ColumnId)>;

/// False only if no row of the file can meet the condition.
bool MayMatch(const TypedExpr& condition, const RangeLookup& range_of);

}  // namespace lakeload
