#include <algorithm>

#include "base/text.h"
#include "plan/bind/frame.h"
#include "plan/coercion.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kBadWindow = "INVALID_TIME_WINDOW";
constexpr int64_t kMostWindowsOfRow = 10'000;

bool IsWindowCall(const Expr& expr) { return expr.kind == ExprKind::kCall && expr.name == "window"; }
bool HasWindowCall(const Expr& expr) { return IsWindowCall(expr) || std::ranges::any_of(expr.children, HasWindowCall); }

void TakeWindowCalls(Expr& expr, std::vector<Expr>& calls) {
  if (IsWindowCall(expr))
    calls.push_back(std::exchange(expr, {.kind = ExprKind::kColumn, .span = expr.span, .path = {"window"}}));
  for (Expr& child : expr.children) TakeWindowCalls(child, calls);
}

Result<int64_t> BindDuration(const Frame& frame, const Expr& text) {
  const Value value = TRY(BindConstant(frame, text, TypeKind::kString));
  const std::optional<int64_t> micros = value.is_null() ? std::nullopt : ParseDuration(value.text());
  if (micros && *micros <= 100'000 * kMicrosPerDay) return *micros;
  return frame.source.FailAt(text.span, kBadWindow,
                             "This must be a time such as '10 minutes', in weeks or smaller units.");
}

}  // namespace

Status BindWatermark(const Frame& frame, const Relation::Watermark& watermark, BoundQuery& rows) {
  const SourceSpan span = watermark.time.span;
  TypedExpr time = TRY(BindRowExpr(frame, {.columns = rows.columns}, watermark.time));
  if (!time.type.IsTimestamp())
    return frame.source.FailAt(span, "EVENT_TIME_IS_NOT_ON_TIMESTAMP_TYPE",
                               "A watermark needs a TIMESTAMP, and this is {}.", time.type.ToSql());
  if (!watermark.name && time.kind != TypedKind::kColumn)
    return frame.source.FailAt(span, "REQUIRES_EXPLICIT_NAME_IN_WATERMARK_CLAUSE", "Give this time a name, with AS.");
  ColumnId column = time.column;
  if (watermark.name) {
    column = frame.context.NewColumn();
    rows.columns.push_back({watermark.name->text, time.type, column});
    rows.plan = MakePlan(PlanNode::Extend{{{column, std::move(time)}}}, {rows.plan});
  }
  frame.context.shared->watermark = Watermark{column, watermark.delay_micros};
  return {};
}

Status BindDeduplication(const Frame& frame, SourceSpan span, const Relation::Deduplication& deduplication,
                         BoundQuery& rows) {
  if (deduplication.is_within_watermark && !frame.context.shared->watermark)
    return frame.source.FailAt(span, "UNSUPPORTED_FEATURE.STREAMING_QUERY",
                               "To drop duplicates within a watermark, set one first.");
  PlanNode::Keep keep{.distinct = true, .is_within_watermark = deduplication.is_within_watermark};
  for (const BoundColumn& column : rows.columns) {
    if (!std::ranges::contains(keep.columns, column.id)) keep.columns.push_back(column.id);
    if (deduplication.keys.empty() && !column.hidden) keep.keys.push_back(column.id);
  }
  for (const Identifier& key : deduplication.keys)
    keep.keys.push_back(TRY(BindColumn(frame, {.columns = rows.columns},
                                       {.kind = ExprKind::kColumn, .span = key.span, .path = {key.text}}))
                            .column);
  rows.plan = MakePlan(std::move(keep), {rows.plan});
  return {};
}

Result<std::optional<SelectBlock>> BindTimeWindow(const Frame& frame, const SelectBlock& select, BoundQuery& rows) {
  const auto groups_by_window = [](const Grouping& grouping) {
    return grouping.sets.size() == 1 && std::ranges::any_of(grouping.sets[0], HasWindowCall);
  };
  if (std::ranges::none_of(select.items, HasWindowCall, &SelectItem::expr) &&
      std::ranges::none_of(select.group_by, groups_by_window))
    return std::nullopt;
  SelectBlock block = select;
  std::vector<Expr> calls;
  for (SelectItem& item : block.items) TakeWindowCalls(item.expr, calls);
  for (Grouping& grouping : block.group_by) {
    for (std::vector<Expr>& keys : grouping.sets) {
      for (Expr& key : keys) TakeWindowCalls(key, calls);
    }
  }
  const Scope scope{.columns = rows.columns, .outer = frame.outer};
  TypedExpr time;
  // The length, the slide and the offset.
  std::vector<int64_t> sizes;
  for (const Expr& call : calls) {
    if (call.children.size() < 2 || call.children.size() > 4)
      return frame.source.FailAt(call.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                                 "Write window(time, length[, slide[, offset]]).");
    const TypedExpr own_time = TRY(BindRowExpr(frame, scope, call.children[0]));
    std::vector<int64_t> own;
    for (size_t i = 1; i < 4; ++i)
      own.push_back(i < call.children.size() ? TRY(BindDuration(frame, call.children[i])) : (i == 2 ? own[0] : 0));
    if (!sizes.empty() && (own != sizes || own_time.signature != time.signature))
      return frame.source.FailAt(call.span, kBadWindow, "A SELECT can have only one time window.");
    if (own[1] <= 0 || own[1] > own[0] || own[0] / own[1] > kMostWindowsOfRow)
      return frame.source.FailAt(call.span, kBadWindow,
                                 "The slide must be above 0, and from a {}th of the length to all of it.",
                                 kMostWindowsOfRow);
    sizes = std::move(own);
    time = own_time;
  }
  if (!time.type.IsTimestamp())
    time = TRY(frame.At(calls[0].span, Cast(time, TypeKind::kTimestamp, frame.context.session.zone)));

  const std::string last_start = Format("epoch_us($0) - ((epoch_us($0) - {0}) % {1} + {1}) % {1}", sizes[2], sizes[1]);
  const TypedExpr start = ColumnRef(frame.context.NewColumn(), TypeKind::kLong);
  const std::string starts = Format("generate_series({}, epoch_us($0) - {} + 1, -{})", last_start, sizes[0], sizes[1]);
  rows.plan =
      MakePlan(PlanNode::Unnest{{start.column, Form(DataType::Array(TypeKind::kLong), starts, {time})}}, {rows.plan});
  const BoundColumn window{"window", DataType::Struct({{"start", time.type}, {"end", time.type}}),
                           frame.context.NewColumn()};
  const std::string bounds = Format("{{f0: make_timestamp($0), f1: make_timestamp($0 + {})}}", sizes[0]);
  rows.plan = MakePlan(PlanNode::Extend{{{window.id, Form(window.type, bounds, {start})}}}, {rows.plan});
  for (BoundColumn& column : rows.columns) column.hidden |= EqualsIgnoreCase(column.name, window.name);
  rows.columns.push_back(window);
  std::optional<Watermark>& watermark = frame.context.shared->watermark;
  if (watermark && time.kind == TypedKind::kColumn && time.column == watermark->column)
    watermark->windows.push_back(window.id);
  return block;
}

}  // namespace lakeload
