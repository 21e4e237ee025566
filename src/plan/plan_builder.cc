#include "plan/plan_builder.h"
#include <algorithm>

namespace lakeload {

TypedExprs PlanBuilder::Add(TypedExprs exprs) {
  PlanNode::Extend extend;
  for (TypedExpr& expr : exprs) {
    const TypedExpr column = ColumnRef(context_.NewColumn(), expr.type);
    extend.columns.push_back({column.column, std::exchange(expr, column)});
  }
  if (!exprs.empty()) plan_ = MakePlan(std::move(extend), {plan_});
  return exprs;
}

PlanBuilder& PlanBuilder::Where(TypedExpr condition) {
  plan_ = MakePlan(PlanNode::Filter{std::move(condition)}, {plan_});
  return *this;
}

PlanBuilder& PlanBuilder::Join(JoinKind kind, PlanPtr other, TypedExpr condition) {
  plan_ = MakePlan(PlanNode::Join{kind, std::move(condition)}, {plan_, std::move(other)});
  return *this;
}

BoundQuery PlanBuilder::Select(TypedExprs exprs, std::vector<std::string> names) const {
  while (names.size() < exprs.size()) names.push_back(Format("c{}", names.size()));
  return Projected(context_, plan_, std::move(exprs), names);
}

Result<Row> PlanBuilder::Totals(const TypedExprs& aggregates) const {
  PlanNode::Aggregate totals;
  BoundQuery query;
  for (const TypedExpr& total : aggregates)
    query.columns.push_back({.type = total.type, .id = totals.aggregates.emplace_back(context_.NewColumn(), total).id});
  query.plan = MakePlan(std::move(totals), {plan_});
  return TRY(context_.run(query)).at(0);
}

TypedExpr WindowOrder::Over(DataType type, std::string_view call, TypedExprs args, std::string_view frame) const {
  std::string form = Format("{} OVER (", call);
  for (const TypedExpr& key : partition) {
    form += Format("{}${}", &key == partition.data() ? "PARTITION BY " : ", ", args.size());
    args.push_back(key);
  }
  for (const auto& key : order) {
    form += Format("{}${}{}", &key == order.data() ? " ORDER BY " : ", ", args.size(),
                   OrderSuffix(key.second, !key.second));
    args.push_back(SortableBy(key.first));
  }
  TypedExpr window = Form(std::move(type), Format("{} {})", form, frame), std::move(args));
  window.kind = TypedKind::kWindow;
  return window;
}

TypedExpr OriginOf(const PlanNode& plan, TypedExpr column) {
  if (const auto* extend = std::get_if<PlanNode::Extend>(&plan.step);
      extend != nullptr && column.kind == TypedKind::kColumn) {
    const auto found = std::ranges::find(extend->columns, column.column, &NamedExpr::id);
    if (found != extend->columns.end()) column = found->expr;
  }
  for (const PlanPtr& input : plan.inputs) column = OriginOf(*input, std::move(column));
  return column;
}

TypedExprs RefsOf(const BoundQuery& query) {
  TypedExprs refs;
  refs.reserve(query.columns.size());
  for (const BoundColumn& column : query.columns) refs.push_back(column.Ref());
  return refs;
}

PlanPtr WithReplaced(const PlanPtr& plan, const PlanNode& node, const PlanPtr& replacement) {
  if (plan.get() == &node) return replacement;
  std::vector<PlanPtr> inputs = plan->inputs;
  for (PlanPtr& input : inputs) input = WithReplaced(input, node, replacement);
  return inputs == plan->inputs ? plan : std::make_shared<PlanNode>(plan->step, std::move(inputs));
}

PlanPtr UnderIds(const BoundQuery& rows, const std::vector<ColumnId>& ids) {
  PlanNode::Extend extend;
  for (size_t i = 0; i < ids.size(); ++i) extend.columns.push_back({ids[i], rows.columns[i].Ref()});
  return ids.empty() ? rows.plan : MakePlan(std::move(extend), {rows.plan});
}

BoundQuery UnionAll(const PlanContext& context, const BoundQuery& one, const BoundQuery& other) {
  PlanNode::Combine both{.all = true, .input_columns = {{}, {}}};
  BoundQuery query{.columns = one.columns};
  for (size_t i = 0; i < one.columns.size(); ++i) {
    query.columns[i].id = both.columns.emplace_back(context.NewColumn());
    both.input_columns[0].push_back(one.columns[i].id);
    both.input_columns[1].push_back(other.columns[i].id);
  }
  query.plan = MakePlan(std::move(both), {one.plan, other.plan});
  return query;
}

}  // namespace lakeload
