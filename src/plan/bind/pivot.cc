// PIVOT and UNPIVOT, each as the plain select block that does the same.

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "plan/bind/frame.h"
#include "plan/expr_walk.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// Returns whether it found any aggregate.
bool FilterAggregates(Expr& expr, const Expr& condition) {
  if (expr.kind == ExprKind::kCall && KindOfFunction(expr.name) == FunctionKind::kAggregate) {
    CallClauses clauses = expr.clauses ? *expr.clauses : CallClauses();
    clauses.filter =
        clauses.filter ? Expr{ExprKind::kCall, expr.span, "and", {}, {condition, *clauses.filter}} : condition;
    expr.clauses = std::make_shared<const CallClauses>(std::move(clauses));
    return true;
  }
  bool found = false;
  for (Expr& child : expr.children) found |= FilterAggregates(child, condition);
  return found;
}

class PivotExpander {
 public:
  PivotExpander(const Frame& frame, const Pivot& pivot, std::span<const BoundColumn> input)
      : frame_(frame), pivot_(pivot), input_(input) {}

  // A column for each entry and aggregate, grouped by the columns that the clause does not use.
  Result<SelectBlock> Pivoted() {
    std::vector<DataType> key_types;
    key_types.reserve(pivot_.columns.size());
    for (const Expr& column : pivot_.columns) key_types.push_back(TRY(Use(column)));
    bool gives_nulls = true;
    for (const SelectItem& aggregate : pivot_.aggregates) {
      const DataType type = TRY(Use(aggregate.expr));
      gives_nulls &= type.IsNumeric() || type.Is(TypeKind::kBoolean);
    }
    SelectBlock block{.items = OtherColumns()};
    for (const SelectItem& key : block.items) block.group_by.push_back({.span = pivot_.span, .sets = {{key.expr}}});
    for (const Pivot::Entry& entry : pivot_.entries) {
      const std::string name = TRY(NameOf(entry));
      const Expr condition = Matches(entry, key_types);
      for (const SelectItem& aggregate : pivot_.aggregates) {
        const std::string own = aggregate.aliases.empty() ? DefaultName(aggregate.expr) : aggregate.aliases[0].text;
        block.items.push_back({TRY(Cell(aggregate.expr, condition, gives_nulls)),
                               {{pivot_.aggregates.size() == 1 ? name : Format("{}_{}", name, own), pivot_.span}}});
      }
    }
    return block;
  }

  // A row for each entry, from an array of structs.
  Result<SelectBlock> Unpivoted() {
    std::vector<Expr> structs;
    std::vector<std::set<bool>> are_texts(pivot_.columns.size());
    for (const Pivot::Entry& entry : pivot_.entries) {
      std::vector<std::string> names;
      std::vector<Expr> fields = {Text("name"), {}};
      for (const Expr& column : entry.values) {
        const DataType type = TRY(Use(column));
        if (!type.Is(TypeKind::kNull)) are_texts[names.size()].insert(type.Is(TypeKind::kString));
        fields.insert(fields.end(), {Text(std::to_string(names.size())), column});
        names.push_back(column.path.back());
      }
      fields[1] = Text(entry.alias ? entry.alias->text : Join(names, "_"));
      structs.push_back(Call("named_struct", std::move(fields)));
    }
    const Expr entries = Call("array", std::move(structs));
    // Unlike UNION, UNPIVOT does not read strings as other types.
    if (std::ranges::contains(are_texts, size_t{2}, &std::set<bool>::size) || !Use(entries)) {
      return frame_.source.FailAt(pivot_.span, "UNPIVOT_VALUE_DATA_TYPE_MISMATCH",
                                  "The columns that become one have no common type. Cast them in a subquery.");
    }
    return WithEntryRows(entries);
  }

 private:
  // No name of the user's is likely to be the same.
  static constexpr auto kEntryTable = "unpivot entry";

  [[nodiscard]] Expr Call(std::string name, std::vector<Expr> args) const {
    return {.kind = ExprKind::kCall, .span = pivot_.span, .name = std::move(name), .children = std::move(args)};
  }
  [[nodiscard]] Expr Literal(Value value, TypeKind type) const {
    return {.span = pivot_.span, .value = std::move(value), .type = type};
  }
  [[nodiscard]] Expr Text(std::string text) const { return Literal(std::move(text), TypeKind::kString); }
  [[nodiscard]] Expr Column(std::vector<std::string> path) const {
    return {.kind = ExprKind::kColumn, .span = pivot_.span, .path = std::move(path)};
  }

  Result<DataType> Use(const Expr& expr) {
    const TypedExpr bound = TRY(BindExpr(frame_, {.columns = input_, .outer = frame_.outer}, expr));
    CollectColumns(bound, used_);
    return bound.type;
  }

  [[nodiscard]] std::vector<SelectItem> OtherColumns() const {
    std::vector<SelectItem> items;
    for (const BoundColumn& column : input_) {
      std::vector<std::string> path = column.qualifier;
      path.push_back(column.name);
      if (!column.hidden && !used_.contains(column.id)) items.push_back({Column(std::move(path))});
    }
    return items;
  }

  [[nodiscard]] Result<std::string> NameOf(const Pivot::Entry& entry) const {
    std::vector<std::string> texts;
    for (const Expr& value : entry.values) {
      const Result<Value> text = BindConstant(frame_, value, TypeKind::kString);
      if (FailedWith(text, ErrorKind::kUnresolvedColumn))
        return frame_.source.FailAt(value.span, "NON_LITERAL_PIVOT_VALUES", "The values of PIVOT must be constants.");
      texts.push_back(TRY(Result<Value>(text)).is_null() ? "null" : text->text());
    }
    if (entry.alias) return entry.alias->text;
    return texts.size() == 1 ? texts[0] : "{" + Join(texts, ", ") + "}";
  }

  [[nodiscard]] Expr Matches(const Pivot::Entry& entry, std::span<const DataType> types) const {
    std::vector<Expr> tests = {Literal(true, TypeKind::kBoolean)};
    for (size_t i = 0; i < types.size(); ++i) {
      const Expr& value = entry.values[i];
      const Expr cast{.kind = ExprKind::kCast, .span = value.span, .children = {value}, .type = types[i]};
      tests.push_back(Call("<=>", {pivot_.columns[i], cast}));
    }
    return Call("and", std::move(tests));
  }

  // As in Spark, even a count is NULL where a group has no row for the entry, unless some aggregate is no number.
  [[nodiscard]] Result<Expr> Cell(Expr aggregate, const Expr& condition, bool gives_nulls) const {
    if (!FilterAggregates(aggregate, condition)) {
      return frame_.source.FailAt(aggregate.span, "INVALID_PIVOT_AGGREGATE",
                                  "PIVOT needs an aggregate here, such as sum(amount).");
    }
    if (!gives_nulls) return aggregate;
    Expr rows = Call("count", {Literal(1, TypeKind::kInt)});
    FilterAggregates(rows, condition);
    return Call("if", {Call(">", {rows, Literal(0, TypeKind::kInt)}), aggregate, Literal({}, TypeKind::kNull)});
  }

  [[nodiscard]] SelectBlock WithEntryRows(const Expr& entries) const {
    SelectBlock block{.items = OtherColumns()};
    LateralView view{.generator = Call("inline", {entries}), .alias = Identifier{kEntryTable}};
    std::vector<Expr> has_value = {Literal(pivot_.includes_nulls, TypeKind::kBoolean)};
    for (size_t i = 0; i <= pivot_.columns.size(); ++i) {
      const Expr field = Column({kEntryTable, view.column_aliases.emplace_back(Format("{} {}", kEntryTable, i)).text});
      block.items.push_back({field, {i == 0 ? pivot_.name.value() : Identifier{pivot_.columns[i - 1].path.back()}}});
      if (i > 0) has_value.push_back(Call("isnotnull", {field}));
    }
    block.lateral_views.push_back(std::move(view));
    block.where = Call("or", std::move(has_value));
    return block;
  }

  const Frame& frame_;
  const Pivot& pivot_;
  std::span<const BoundColumn> input_;
  std::set<ColumnId> used_;
};

}  // namespace

Result<BoundQuery> BindPivot(const Frame& frame, const SelectBlock& select, BoundQuery input) {
  PivotExpander expander(frame, *select.pivot, input.columns);
  const SelectBlock block = TRY(select.pivot->name ? expander.Unpivoted() : expander.Pivoted());
  return BindSelect(frame, block, std::move(input), {});
}

}  // namespace lakeload
