#include "plan/stream_query.h"

#include <algorithm>

#include "base/text.h"
#include "plan/expr_walk.h"
#include "plan/plan_builder.h"
#include "types/merge.h"

namespace lakeload {
namespace {

Failure NotIncremental(std::string_view what) {
  return Fail("UNSUPPORTED_FEATURE.STREAMING_QUERY",
              "A stream sees one batch at a time, so it cannot have {}. Stream the rows into a table and do that in a "
              "materialized view over it, or in foreachBatch.",
              what);
}

// Empty if the step keeps no state across the rows of its input number `input`.
std::string_view StateOf(const PlanNode& node, size_t input) {
  if (const auto* aggregate = std::get_if<PlanNode::Aggregate>(&node.step))
    return aggregate->sets.empty() ? "an aggregate of an aggregate" : "ROLLUP, CUBE or GROUPING SETS";
  if (std::holds_alternative<PlanNode::Sort>(node.step)) return "ORDER BY or LIMIT";
  if (std::holds_alternative<PlanNode::Combine>(node.step)) return "UNION, INTERSECT or EXCEPT";
  if (const auto* keep = std::get_if<PlanNode::Keep>(&node.step))
    return keep->distinct ? "DISTINCT after an aggregate or another DISTINCT" : "";
  if (const auto* extend = std::get_if<PlanNode::Extend>(&node.step)) {
    const auto is_window = [](const NamedExpr& column) { return column.expr.Contains(TypedKind::kWindow); };
    return std::ranges::any_of(extend->columns, is_window) ? "a window function" : "";
  }
  const auto* join = std::get_if<PlanNode::Join>(&node.step);
  if (join == nullptr || join->kind == JoinKind::kInner || join->kind == JoinKind::kCross) return "";
  const bool keeps_stream = join->kind != JoinKind::kFull && (join->kind == JoinKind::kRight) == (input == 1);
  return keeps_stream ? "" : "a join that keeps the other side's rows";
}

bool IsAggregate(const PlanNode& node) { return std::holds_alternative<PlanNode::Aggregate>(node.step); }

// Whether the node reads the stream. Adds to `steps` those on the way that can keep state.
Result<bool> Scans(const PlanPtr& node, const RowSource& stream, std::vector<PlanPtr>& steps) {
  if (const auto* scan = std::get_if<PlanNode::Scan>(&node->step)) return scan->source.get() == &stream;
  bool found = false;
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    if (!TRY(Scans(node->inputs[i], stream, steps))) continue;
    if (std::exchange(found, true)) return NotIncremental("two STREAM relations");
    const std::string_view state = StateOf(*node, i);
    if (state.empty()) continue;
    const bool is_grouped = !steps.empty() && IsAggregate(*steps.back());
    const auto* aggregate = std::get_if<PlanNode::Aggregate>(&node->step);
    const auto* sort = std::get_if<PlanNode::Sort>(&node->step);
    if (sort != nullptr && is_grouped && !sort->limit && sort->offset == 0) continue;
    const bool has_state = aggregate != nullptr ? aggregate->sets.empty() && !is_grouped
                                                : std::holds_alternative<PlanNode::Keep>(node->step) && steps.empty();
    if (!has_state) return NotIncremental(state);
    steps.push_back(node);
  }
  return found;
}

// Of all columns that the node and those below it make. Only those of scans have names.
void CollectTypes(const PlanNode& node, std::map<ColumnId, DataType>& types, std::map<ColumnId, std::string>& names) {
  for (const PlanPtr& input : node.inputs) CollectTypes(*input, types, names);
  const auto add = [&](const std::vector<NamedExpr>& columns) {
    for (const NamedExpr& column : columns) types.emplace(column.id, column.expr.type);
  };
  std::visit(
      [&]<typename Step>(const Step& step) {
        if constexpr (std::is_same_v<Step, PlanNode::Extend>) add(step.columns);
        if constexpr (std::is_same_v<Step, PlanNode::Aggregate>) add(step.aggregates);
        if constexpr (std::is_same_v<Step, PlanNode::Unnest>)
          types.emplace(step.array.id, step.array.expr.type.children()[0].type);
        if constexpr (std::is_same_v<Step, PlanNode::Reference>) CollectTypes(*step.rows->plan, types, names);
        if constexpr (requires { step.columns[0] + 1; }) {
          for (size_t i = 0; i < step.columns.size(); ++i) {
            DataType& type = types[step.columns[i]];
            if constexpr (std::is_same_v<Step, PlanNode::Scan>) {
              type = step.source->schema()[i].type;
              names[step.columns[i]] = step.source->schema()[i].name;
            }
            if constexpr (std::is_same_v<Step, PlanNode::Values>) type = step.rows.at(0)[i].type;
            if constexpr (std::is_same_v<Step, PlanNode::Combine>) type = types[step.input_columns[0][i]];
            if constexpr (std::is_same_v<Step, PlanNode::Reference>) type = types[step.rows->columns[i]];
          }
        }
      },
      node.step);
}

BoundQuery SplitAtState(const PlanContext& context, BoundQuery whole, std::vector<PlanPtr> steps) {
  const PlanNode& first = *steps[0];
  std::set<ColumnId> used;
  if (const auto* keep = std::get_if<PlanNode::Keep>(&first.step)) used.insert_range(keep->columns);
  if (const auto* aggregate = std::get_if<PlanNode::Aggregate>(&first.step)) {
    for (const NamedExpr& key : aggregate->keys) CollectColumns(key.expr, used);
    for (const NamedExpr& value : aggregate->aggregates) CollectColumns(value.expr, used);
  }
  const std::set<ColumnId> available = ColumnsOf(*first.inputs[0]);
  StatefulQuery stateful{std::move(whole), std::move(steps)};
  if (const auto& watermark = context.shared->watermark; watermark && available.contains(watermark->column)) {
    stateful.watermark = watermark;
    used.insert(watermark->column);
  }
  std::map<ColumnId, DataType> types;
  std::map<ColumnId, std::string> names;
  CollectTypes(*first.inputs[0], types, names);
  TypedExprs values;
  for (const ColumnId id : used) {
    if (!available.contains(id)) continue;
    values.push_back(
        stateful.staged.emplace_back(names.contains(id) ? names[id] : Format("c{}", values.size()), types[id], id)
            .Ref());
  }
  // A data file needs a column, also where rows are only counted.
  values.push_back(Constant(true, TypeKind::kBoolean));
  BoundQuery rows = PlanBuilder(context, first.inputs[0]).Select(std::move(values));
  stateful.last_column = context.shared->last_column;
  context.shared->stateful = std::make_shared<const StatefulQuery>(std::move(stateful));
  return rows;
}

}  // namespace

Result<BoundQuery> BindOverStream(const PlanContext& context, const SqlSource& source, const Query& query,
                                  BoundQuery rows) {
  PlanContext::Shared& shared = *context.shared;
  const std::shared_ptr<RowSource> stream = std::get<PlanNode::Scan>(rows.plan->step).source;
  shared.has_stream = false;
  shared.watermark.reset();
  shared.stream_rows = std::move(rows);
  Result<BoundQuery> bound = Binder(context, source).BindQuery(query);
  shared.stream_rows.reset();
  if (!bound) return bound;
  std::vector<PlanPtr> steps;
  if (!TRY(source.At(query.span, Scans(bound->plan, *stream, steps))))
    return source.Locate(query.span, NotIncremental("its STREAM relation in a subquery expression").error());
  if (steps.empty()) return bound;
  BoundQuery first_part = SplitAtState(context, *std::move(bound), std::move(steps));
  if (shared.may_keep_state) return first_part;
  return Fail("UNSUPPORTED_FEATURE.STREAMING_QUERY", "The query keeps state, which this stream cannot.");
}

bool IsLinearIn(const PlanPtr& plan, const RowSource& source) {
  std::vector<PlanPtr> steps;
  return Scans(plan, source, steps) == true && steps.empty();
}

}  // namespace lakeload
