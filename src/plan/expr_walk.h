#pragma once

#include <set>

#include "plan/typed_expr.h"

namespace lakeload {

/// Whether any part of it gives another value each time.
bool IsVolatile(const TypedExpr& expr);

/// Adds the columns that it uses.
void CollectColumns(const TypedExpr& expr, std::set<ColumnId>& columns);

int64_t CountNodes(const TypedExpr& expr);

}  // namespace lakeload
