#include "flow/write_plan.h"

#include <algorithm>

#include "plan/expr_walk.h"

namespace lakeload {

std::vector<GivenColumn> OriginsOf(const BoundQuery& query) {
  std::set<ColumnId> from_batch;
  const auto visit = [&](this const auto& self, const PlanNode& node) -> void {
    for (const PlanPtr& input : node.inputs) self(*input);
    if (const auto* both = std::get_if<PlanNode::Combine>(&node.step)) {
      for (size_t i = 0; i < both->columns.size(); ++i) {
        if (std::ranges::all_of(both->input_columns, [&](const auto& ids) { return from_batch.contains(ids[i]); }))
          from_batch.insert(both->columns[i]);
      }
    }
    const auto* extend = std::get_if<PlanNode::Extend>(&node.step);
    for (const NamedExpr& column : extend != nullptr ? std::span(extend->columns) : std::span<const NamedExpr>()) {
      std::set<ColumnId> used;
      CollectColumns(column.expr, used);
      if (!column.expr.Contains(TypedKind::kSubquery) && std::ranges::includes(from_batch, used))
        from_batch.insert(column.id);
    }
  };
  visit(*query.plan);
  std::vector<GivenColumn> origins;
  origins.reserve(query.columns.size());
  for (const BoundColumn& column : query.columns)
    origins.push_back(from_batch.contains(column.id) ? GivenColumn::kFromBatch : GivenColumn::kFromRow);
  return origins;
}

}  // namespace lakeload
