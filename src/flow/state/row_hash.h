#pragma once

#include "plan/plan.h"

namespace lakeload {

/// A BIGINT from 0 to 2^62 - 1 that stands for the values of these columns. Tables store it, so it must never change.
/// Their order, a column that is NULL and the width of a number make no difference to it.
TypedExpr RowHash(std::span<const BoundColumn> columns);

}  // namespace lakeload
