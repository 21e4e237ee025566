#include "plan/binder.h"

#include <set>

#include "plan/bind/frame.h"

namespace lakeload {
namespace {

template <typename Bind>
auto InNewFrame(const PlanContext& context, const SqlSource& source, Bind bind) {
  NamedQueries named_queries;
  auto bound = bind(Frame{context, source, named_queries});
  if (bound) named_queries.InlineSingleUses();
  return bound;
}

}  // namespace

Result<Snapshot> PlanContext::LatestOf(const std::string& location) const {
  if (const auto known = shared->snapshots.find(location); known != shared->snapshots.end()) return known->second;
  return shared->snapshots.emplace(location, TRY(Snapshot::Open(env, location)).InSession(session.zone, monitor))
      .first->second;
}

Result<BoundQuery> Binder::BindQuery(const Query& query) const {
  return InNewFrame(context_, source_, [&](const Frame& frame) { return lakeload::BindQuery(frame, query); });
}

Result<BoundQuery> Binder::BindRelation(const Relation& relation) const {
  return InNewFrame(context_, source_, [&](const Frame& frame) { return lakeload::BindRelation(frame, relation); });
}

Result<BoundQuery> Binder::BindSelectList(const std::vector<SelectItem>& items, BoundQuery input,
                                          const std::optional<Expr>& where) const {
  return InNewFrame(context_, source_, [&](const Frame& frame) {
    return BindSelect(frame, {.items = items, .where = where}, std::move(input), {});
  });
}

Result<TypedExpr> Binder::BindExpr(const Expr& expr, std::span<const BoundColumn> columns) const {
  return InNewFrame(context_, source_,
                    [&](const Frame& frame) { return BindRowExpr(frame, {.columns = columns}, expr); });
}

Result<TypedExpr> Binder::BindCondition(const Expr& expr, std::span<const BoundColumn> columns) const {
  TypedExpr bound = TRY(BindExpr(expr, columns));
  return InNewFrame(context_, source_,
                    [&](const Frame& frame) { return AsCondition(frame, expr.span, std::move(bound)); });
}

Result<Value> Binder::BindConstant(const Expr& expr, const DataType& type) const {
  return InNewFrame(context_, source_, [&](const Frame& frame) { return lakeload::BindConstant(frame, expr, type); });
}

BoundQuery ScanOf(const PlanContext& context, std::shared_ptr<RowSource> source,
                  const std::vector<std::string>& qualifier) {
  PlanNode::Scan scan{.source = std::move(source)};
  BoundQuery query;
  for (const Field& field : scan.source->schema()) {
    query.columns.push_back({field.name, field.type, scan.columns.emplace_back(context.NewColumn()), qualifier});
  }
  query.plan = MakePlan(std::move(scan));
  return query;
}

BoundQuery Projected(const PlanContext& context, PlanPtr input, TypedExprs exprs,
                     const std::vector<std::string>& names) {
  // A column that passes through keeps its id, so that conditions on it reach the scan. Only those of the input can.
  std::set<ColumnId> unused = ColumnsOf(*input);
  PlanNode::Extend extend;
  BoundQuery query;
  for (size_t i = 0; i < exprs.size(); ++i) {
    const bool passes = exprs[i].kind == TypedKind::kColumn && unused.erase(exprs[i].column) > 0;
    query.columns.push_back({names[i], exprs[i].type, passes ? exprs[i].column : context.NewColumn()});
    if (!passes) extend.columns.push_back({query.columns.back().id, std::move(exprs[i])});
  }
  query.plan = extend.columns.empty() ? std::move(input) : MakePlan(std::move(extend), {std::move(input)});
  return query;
}

Result<Value> Evaluate(const PlanContext& context, const TypedExpr& expr) {
  if (std::optional<Value> value = TRY(FoldConstant(expr))) return *std::move(value);
  return TRY(context.run(Projected(context, MakePlan(PlanNode::Values()), {expr}, {""}))).at(0).at(0);
}

}  // namespace lakeload
