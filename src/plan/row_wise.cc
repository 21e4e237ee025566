#include "plan/row_wise.h"

#include <map>

#include "plan/expr_walk.h"

namespace lakeload {
namespace {

// Writing a computed column into each of its uses can double an expression with each step.
constexpr int64_t kMostCopiedNodes = 100'000;

class Flattener {
 public:
  std::optional<RowWiseQuery> Flatten(const BoundQuery& query) {
    if (!Follow(*query.plan)) return std::nullopt;
    for (const BoundColumn& column : query.columns) {
      if (!Inline(result_.outputs.emplace_back(column.Ref()))) return std::nullopt;
    }
    return std::move(result_);
  }

 private:
  bool Follow(const PlanNode& node) {
    if (std::holds_alternative<PlanNode::Scan>(node.step)) return true;
    if (node.inputs.size() != 1 || !Follow(*node.inputs[0])) return false;
    if (const auto* filter = std::get_if<PlanNode::Filter>(&node.step))
      return Inline(result_.filters.emplace_back(filter->condition));
    if (const auto* keep = std::get_if<PlanNode::Keep>(&node.step)) return !keep->distinct;
    const auto* extend = std::get_if<PlanNode::Extend>(&node.step);
    if (extend == nullptr) return false;
    for (NamedExpr column : extend->columns) {
      if (!Inline(column.expr)) return false;
      computed_.emplace(column.id, std::move(column.expr));
    }
    return true;
  }

  bool Inline(TypedExpr& expr) {
    if (expr.kind == TypedKind::kSubquery || expr.kind == TypedKind::kWindow) return false;
    if (const auto found = computed_.find(expr.column); expr.kind == TypedKind::kColumn && found != computed_.end()) {
      if (IsVolatile(found->second) && !used_.insert(found->first).second) return false;
      copied_nodes_ += CountNodes(found->second) - 1;
      expr = found->second;
      return copied_nodes_ <= kMostCopiedNodes;
    }
    bool is_inlined = true;
    for (TypedExpr& arg : expr.args) is_inlined = is_inlined && Inline(arg);
    return is_inlined;
  }

  RowWiseQuery result_;
  std::map<ColumnId, TypedExpr> computed_;
  std::set<ColumnId> used_;
  int64_t copied_nodes_ = 0;
};

}  // namespace

std::optional<RowWiseQuery> AsRowWise(const BoundQuery& query) { return Flattener().Flatten(query); }

}  // namespace lakeload
