#pragma once

#include <string>
#include <vector>

#include "plan/binder.h"

namespace lakeload {

/// Puts steps on top of rows, for the plans that Lakeload makes itself.
class PlanBuilder {
 public:
  /// The context must outlive it.
  PlanBuilder(const PlanContext& context, PlanPtr rows) : context_(context), plan_(std::move(rows)) {}

  /// Computes the expressions in one step, and gives their columns.
  TypedExprs Add(TypedExprs exprs);
  TypedExpr AddOne(TypedExpr expr) { return Add({std::move(expr)})[0]; }
  PlanBuilder& Where(TypedExpr condition);
  PlanBuilder& Join(JoinKind kind, PlanPtr other, TypedExpr condition);
  /// Without names, they are `c0`, `c1` and so on.
  [[nodiscard]] BoundQuery Select(TypedExprs exprs, std::vector<std::string> names = {}) const;
  /// One row of aggregates over all rows. It reads them now.
  [[nodiscard]] Result<Row> Totals(const TypedExprs& aggregates) const;

  [[nodiscard]] const PlanPtr& plan() const { return plan_; }

 private:
  const PlanContext& context_;
  PlanPtr plan_;
};

/// What follows OVER.
struct WindowOrder {
  TypedExprs partition;
  /// Each with whether it descends.
  std::vector<std::pair<TypedExpr, bool>> order;

  /// `call` is a form over `args`.
  [[nodiscard]] TypedExpr Over(DataType type, std::string_view call, TypedExprs args = {},
                               std::string_view frame = {}) const;
};

inline TypedExpr Condition(std::string form, TypedExprs args) {
  return Form(TypeKind::kBoolean, std::move(form), std::move(args));
}
/// What a column of the plan stands for, through any renamings: an expression, or a column of a scan.
TypedExpr OriginOf(const PlanNode& plan, TypedExpr column);

TypedExprs RefsOf(const BoundQuery& query);
/// A copy of the plan with `replacement` in the place of `node`, sharing what is not above that.
PlanPtr WithReplaced(const PlanPtr& plan, const PlanNode& node, const PlanPtr& replacement);
/// The rows, with their first columns under these ids too.
PlanPtr UnderIds(const BoundQuery& rows, const std::vector<ColumnId>& ids);
/// The two have columns of the same types.
BoundQuery UnionAll(const PlanContext& context, const BoundQuery& one, const BoundQuery& other);

}  // namespace lakeload
