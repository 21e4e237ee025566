#pragma once

#include <optional>

#include "plan/plan.h"

namespace lakeload {

/// A query that only computes and filters the rows of one scan, as expressions over that scan's columns.
struct RowWiseQuery {
  /// To be applied in this order, and before the outputs.
  TypedExprs filters;
  TypedExprs outputs;
};

/// Nothing for any other query, and for one in which a value that must be computed once would be computed twice.
std::optional<RowWiseQuery> AsRowWise(const BoundQuery& query);

}  // namespace lakeload
