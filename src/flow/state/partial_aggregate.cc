#include "flow/state/partial_aggregate.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace lakeload {
namespace {

constexpr auto kMerges = std::to_array<std::pair<std::string_view, std::string_view>>({{"count", "sum"},
                                                                                       {"sum", "sum"},
                                                                                       {"min", "min"},
                                                                                       {"max", "max"},
                                                                                       {"bool_and", "bool_and"},
                                                                                       {"bool_or", "bool_or"}});

std::string_view FunctionOf(const TypedExpr& call) {
  return std::string_view(call.form).substr(0, call.form.find('('));
}

// With the same arguments and filter.
TypedExpr AsCallOf(TypedExpr call, std::string_view function, DataType type) {
  call.form.replace(0, FunctionOf(call).size(), function);
  call.type = std::move(type);
  return call;
}

void AddInputs(const TypedExpr& expr, std::set<ColumnId> parameters, TypedExprs& columns) {
  if (expr.kind == TypedKind::kColumn && !parameters.contains(expr.column) &&
      !std::ranges::contains(columns, expr.column, &TypedExpr::column))
    columns.push_back(ColumnRef(expr.column, expr.type));
  parameters.insert_range(expr.parameters);
  for (const TypedExpr& arg : expr.args) AddInputs(arg, parameters, columns);
}

}  // namespace

PartialAggregate::PartialAggregate(const PlanContext& context, const PlanNode::Aggregate& aggregate)
    : context_(context), aggregate_(aggregate) {
  for (const NamedExpr& key : aggregate.keys) columns_.push_back(key.expr);
  for (const auto& [id, call] : aggregate.aggregates) {
    const auto* merge = std::ranges::find(kMerges, FunctionOf(call), &decltype(kMerges)::value_type::first);
    keeps_rows_ |= call.form.contains("DISTINCT") || call.type.IsInterval() ||
                   (merge == kMerges.end() && FunctionOf(call) != "avg");
    if (merge != kMerges.end()) parts_.push_back({call, merge->second});
    if (FunctionOf(call) != "avg") continue;
    const bool is_exact = call.args[0].type.IsIntegral();
    parts_.push_back({AsCallOf(call, "sum", is_exact ? DataType::Decimal(kMaxDecimalPrecision, 0) : call.type), "sum"});
    parts_.push_back({AsCallOf(call, "count", TypeKind::kLong), "sum"});
  }
  if (keeps_rows_) {
    parts_.clear();
    for (const NamedExpr& value : aggregate.aggregates) AddInputs(value.expr, {}, columns_);
  }
  for (const TypedExpr& column : columns_) schema_.push_back({Format("c{}", schema_.size()), column.type});
  for (const Part& part : parts_) schema_.push_back({Format("c{}", schema_.size()), part.of_rows.type});
}

std::string PartialAggregate::Shape() const {
  std::vector<std::string> words;
  for (const TypedExpr& column : columns_) words.push_back(column.type.ToSql());
  for (const Part& part : parts_)
    words.push_back(Format("{} as {}", FunctionOf(part.of_rows), part.of_rows.type.ToSql()));
  return Format("groups of ({})", Join(words, ", "));
}

BoundQuery PartialAggregate::Grouped(const PlanPtr& rows, const TypedExprs& keys, const TypedExprs& values) const {
  PlanNode::Aggregate groups;
  BoundQuery query;
  const auto add = [&](std::vector<NamedExpr>& to, const TypedExpr& expr) {
    query.columns.push_back(
        {schema_[query.columns.size()].name, expr.type, to.emplace_back(context_.NewColumn(), expr).id});
  };
  for (const TypedExpr& key : keys) add(groups.keys, key);
  for (const TypedExpr& value : values) add(groups.aggregates, value);
  query.plan = MakePlan(std::move(groups), {rows});
  return query;
}

BoundQuery PartialAggregate::Add(const BoundQuery& state, const PlanPtr& rows) const {
  if (keeps_rows_) return UnionAll(context_, state, PlanBuilder(context_, rows).Select(columns_));
  TypedExprs values;
  for (const Part& part : parts_) values.push_back(part.of_rows);
  const BoundQuery both = UnionAll(context_, state, Grouped(rows, columns_, values));
  TypedExprs keys = RefsOf(both);
  for (size_t i = 0; i < parts_.size(); ++i)
    values[i] = AggregateCall(values[i].type, Format("{}($0)", parts_[i].merge), {keys[columns_.size() + i]});
  keys.resize(columns_.size());
  return Grouped(both.plan, keys, values);
}

PlanPtr PartialAggregate::Finish(const BoundQuery& state) const {
  std::vector<ColumnId> ids;
  if (keeps_rows_) {
    for (const TypedExpr& column : columns_) ids.push_back(column.column);
    return MakePlan(aggregate_, {UnderIds(state, ids)});
  }
  const TypedExprs stored = RefsOf(state);
  auto next = stored.begin();
  PlanNode::Extend results;
  for (const NamedExpr& key : aggregate_.keys) results.columns.push_back({key.id, *next++});
  for (const auto& [id, call] : aggregate_.aggregates) {
    TypedExpr value = *next++;
    if (FunctionOf(call) == "avg") value = Form(call.type, "CAST($0 AS DOUBLE) / nullif($1, 0)", {value, *next++});
    results.columns.push_back({id, std::move(value)});
  }
  return MakePlan(std::move(results), {state.plan});
}

}  // namespace lakeload
