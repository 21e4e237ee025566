#include "plan/expr_walk.h"

#include <algorithm>

namespace lakeload {

bool IsVolatile(const TypedExpr& expr) { return expr.is_volatile || std::ranges::any_of(expr.args, IsVolatile); }

void CollectColumns(const TypedExpr& expr, std::set<ColumnId>& columns) {
  if (expr.kind == TypedKind::kColumn) columns.insert(expr.column);
  for (const TypedExpr& arg : expr.args) CollectColumns(arg, columns);
}

int64_t CountNodes(const TypedExpr& expr) {
  int64_t count = 1;
  for (const TypedExpr& arg : expr.args) count += CountNodes(arg);
  return count;
}

}  // namespace lakeload
