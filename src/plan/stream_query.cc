#include "plan/stream_query.h"

#include <algorithm>

#include "base/text.h"
#include "plan/load_plan.h"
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
  if (std::holds_alternative<PlanNode::Aggregate>(node.step)) return "an aggregate";
  if (std::holds_alternative<PlanNode::Sort>(node.step)) return "ORDER BY or LIMIT";
  if (std::holds_alternative<PlanNode::Combine>(node.step)) return "UNION, INTERSECT or EXCEPT";
  if (const auto* keep = std::get_if<PlanNode::Keep>(&node.step)) return keep->distinct ? "DISTINCT" : "";
  if (const auto* extend = std::get_if<PlanNode::Extend>(&node.step)) {
    const auto is_window = [](const NamedExpr& column) { return column.expr.Contains(TypedKind::kWindow); };
    return std::ranges::any_of(extend->columns, is_window) ? "a window function" : "";
  }
  const auto* join = std::get_if<PlanNode::Join>(&node.step);
  if (join == nullptr || join->kind == JoinKind::kInner || join->kind == JoinKind::kCross) return "";
  const bool keeps_stream = join->kind != JoinKind::kFull && (join->kind == JoinKind::kRight) == (input == 1);
  return keeps_stream ? "" : "a join that keeps the other side's rows";
}

Result<bool> Scans(const PlanNode& node, const RowSource& stream) {
  if (const auto* scan = std::get_if<PlanNode::Scan>(&node.step)) return scan->source.get() == &stream;
  bool found = false;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!TRY(Scans(*node.inputs[i], stream))) continue;
    if (std::exchange(found, true)) return NotIncremental("two STREAM relations");
    if (const std::string_view state = StateOf(node, i); !state.empty()) return NotIncremental(state);
  }
  return found;
}

}  // namespace

Result<StreamRelation> FindStreamRelation(const PlanContext& context, const SqlSource& source, const Query& query) {
  std::optional<StreamRelation> found;
  PlanContext search = context;
  search.shared = std::make_shared<PlanContext::Shared>();
  // The relation may have no columns yet, so binding ends there.
  search.shared->bind_stream = [&](const PlanContext& at, const SqlSource& text, const Relation& relation) {
    found.emplace(at.resolver, text, relation);
    return Result<BoundQuery>(Fail("INTERNAL_ERROR", "Found."));
  };
  const Result<BoundQuery> bound = Binder(search, source).BindQuery(query);
  if (found) return *std::move(found);
  if (!bound) return std::unexpected(bound.error());
  return source.FailAt(query.span, "STREAMING_TABLE_QUERY_INVALID",
                       "The query reads no stream. Write STREAM before its source, or use a materialized view.");
}

Result<BoundQuery> BindOverStream(const PlanContext& context, const SqlSource& source, const Query& query,
                                  BoundQuery rows) {
  PlanContext::Shared& shared = *context.shared;
  shared.has_stream = false;
  shared.bind_stream = [&](const PlanContext&, const SqlSource&, const Relation&) { return rows; };
  Result<BoundQuery> bound = Binder(context, source).BindQuery(query);
  shared.bind_stream = {};
  return bound;
}

Status SettleStreamRead(const PlanContext& context, const SourceSchema& source, LoadPlan& plan) {
  ReadRequest& read = plan.read;
  const bool rescues = std::ranges::contains(read.columns, ColumnOrigin::kRescued, &ReadColumn::origin);
  read.rescues_extras = rescues && !source.may_gain_columns;
  read.case_sensitive = rescues && read.options.faults.case_sensitive;
  read.has_final_types = !source.may_change_types;
  if (rescues || source.may_gain_columns) read.unwanted.emplace();
  const Schema being_read = SchemaOf(read.columns);
  for (const ReadColumn& column : source.columns) {
    // An expression of a column that has shown no value may have been planned as a constant.
    const bool awaits_type = source.may_change_types && VoidAsString(column.type) != column.type;
    if (awaits_type && plan.whole) return Fail(kSchemaDrift, "{} has shown no value.", QuoteName(column.name));
    if (!column.IsInFile() || FindField(being_read, column.name)) continue;
    if (awaits_type) {
      read.columns.push_back(column);
      plan.inputs.push_back({column.name, column.type, context.NewColumn()});
    } else if (read.unwanted) {
      read.unwanted->push_back(column.name);
    }
  }
  for (ReadColumn& column : read.columns) {
    if (!column.type.IsNested() || !column.IsInFile() || read.rescues_extras) continue;
    if (column.conversion == Conversion::kExact) column.declared = column.type;
    column.conversion = source.may_gain_columns ? Conversion::kInferred : Conversion::kExact;
  }
  return {};
}

Status CheckIncremental(const PlanNode& plan, const RowSource& stream) {
  if (!TRY(Scans(plan, stream))) return NotIncremental("its STREAM relation in a subquery expression");
  return {};
}

}  // namespace lakeload
