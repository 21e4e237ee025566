#include "plan/stream_query.h"

#include <algorithm>

#include "base/text.h"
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

Result<BoundQuery> BindOverStream(const PlanContext& context, const SqlSource& source, const Query& query,
                                  BoundQuery rows) {
  const std::shared_ptr<RowSource> stream = std::get<PlanNode::Scan>(rows.plan->step).source;
  context.shared->has_stream = false;
  context.shared->stream_rows = std::move(rows);
  Result<BoundQuery> bound = Binder(context, source).BindQuery(query);
  context.shared->stream_rows.reset();
  if (bound && !TRY(source.At(query.span, Scans(*bound->plan, *stream))))
    return source.Locate(query.span, NotIncremental("its STREAM relation in a subquery expression").error());
  return bound;
}

}  // namespace lakeload
