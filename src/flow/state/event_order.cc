#include "flow/state/event_order.h"

#include "base/text.h"

namespace lakeload {
namespace {

using enum TypeKind;

constexpr std::string_view kSoFar = "ROWS UNBOUNDED PRECEDING";

WindowOrder Winners(const ChangeEvents& events, const TypedExpr& wins) {
  WindowOrder window{events.keys, {{events.sequence, false}}};
  window.partition.push_back(wins);
  return window;
}

// Adds to `windows` the last value of each leaf, and gives the form that puts the value together from them.
std::string LastValues(const TypedExpr& value, const WindowOrder& window, TypedExprs& windows) {
  std::string last = Format("${}", windows.size());
  windows.push_back(window.Over(value.type, "last_value($0 IGNORE NULLS)", {value}, kSoFar));
  if (!value.type.Is(kStruct)) return last;
  std::vector<std::string> fields;
  for (const Field& field : value.type.children()) {
    const size_t index = fields.size();
    fields.push_back(
        Format("f{}: {}", index, LastValues(Form(field.type, Format("$0.f{}", index), {value}), window, windows)));
  }
  return Format("CASE WHEN {} IS NOT NULL THEN {{{}}} END", last, Join(fields, ", "));
}

}  // namespace

OrderedEvents OrderEvents(PlanBuilder& plan, const ChangeEvents& events) {
  const TypedExpr& sequence = events.sequence;
  // The latest first, and a repeat after what it repeats. All windows share this one sort.
  WindowOrder window{events.keys, {{sequence, true}, {events.rank, true}, {events.is_new, false}}};
  window.partition.push_back(events.is_valid);
  const TypedExprs before =
      plan.Add({window.Over(sequence.type, "lag($0)", {sequence}), window.Over(kLong, "lag($0)", {events.rank}),
                window.Over(sequence.type, "last_value(CASE WHEN NOT $0 THEN $1 END IGNORE NULLS)",
                            {events.is_new, sequence}, "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING")});
  const TypedExpr is_tied = Condition("$0 IS NOT DISTINCT FROM $1", {before[0], sequence});
  const TypedExpr is_repeat = Condition("$0 AND $1 IS NOT DISTINCT FROM $2", {is_tied, before[1], events.rank});
  const TypedExprs found =
      plan.Add({is_repeat, Condition("$0 AND NOT $1", {events.is_valid, is_tied}),
                Condition("$0 AND $1 AND NOT $2 AND ($3 OR $4 IS DISTINCT FROM $5)",
                          {events.is_valid, is_tied, is_repeat, events.is_new, before[2], sequence}),
                Condition("$0 AND $1 IS NULL", {events.is_valid, before[0]}),
                Condition("NOT $0 AND $1 IS NULL", {events.is_new, before[2]})});
  return {found[0], found[1], found[2], found[3], found[4]};
}

TypedExprs FillNulls(PlanBuilder& plan, const ChangeEvents& events, const TypedExpr& wins,
                     const std::vector<size_t>& slots) {
  TypedExprs values = events.values;
  if (slots.empty()) return values;
  WindowOrder life = Winners(events, wins);
  life.partition.push_back(plan.AddOne(life.Over(kLong, "count(CASE WHEN $0 THEN 1 END)", {events.is_delete}, kSoFar)));
  TypedExprs windows;
  std::vector<std::string> forms;
  forms.reserve(slots.size());
  for (const size_t slot : slots)
    forms.push_back(LastValues(
        Form(values[slot].type, "CASE WHEN NOT $0 THEN $1 END", {events.is_delete, values[slot]}), life, windows));
  const TypedExprs lasts = plan.Add(std::move(windows));
  TypedExprs filled;
  for (size_t i = 0; i < slots.size(); ++i) filled.push_back(Form(values[slots[i]].type, forms[i], lasts));
  filled = plan.Add(std::move(filled));
  for (size_t i = 0; i < slots.size(); ++i) values[slots[i]] = filled[i];
  return values;
}

Versions FindVersions(PlanBuilder& plan, const ChangeEvents& events, const TypedExpr& wins, const TypedExprs& tracked) {
  const WindowOrder window = Winners(events, wins);
  TypedExprs previous = {window.Over(kBoolean, "lag($0, 1, true)", {events.is_delete})};
  for (const TypedExpr& value : tracked) previous.push_back(window.Over(value.type, "lag($0)", {value}));
  TypedExprs args = plan.Add(std::move(previous));
  std::string differs = "$0";
  for (size_t i = 0; i < tracked.size(); ++i) {
    differs += Format(" OR ${} IS DISTINCT FROM ${}", i + 1, args.size());
    args.push_back(tracked[i]);
  }
  const TypedExpr is_border =
      plan.AddOne(Condition("$0 OR $1", {events.is_delete, Condition(differs, std::move(args))}));
  const TypedExpr& sequence = events.sequence;
  const TypedExprs around = plan.Add(
      {window.Over(kBoolean, "lead($0, 1, true)", {is_border}),
       window.Over(sequence.type, "last_value(CASE WHEN $0 THEN $1 END IGNORE NULLS)", {is_border, sequence}, kSoFar),
       window.Over(sequence.type, "lead($0)", {sequence})});
  const auto of_upsert = [&](const TypedExpr& holds) {
    return Condition("$0 AND NOT $1 AND $2", {wins, events.is_delete, holds});
  };
  return {of_upsert(is_border), of_upsert(around[0]), around[1], around[2]};
}

}  // namespace lakeload
