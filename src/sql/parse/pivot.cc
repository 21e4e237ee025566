#include <utility>

#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Result<Expr> ParseColumnName(TokenCursor& in) { return MakeColumn(TRY(in.DottedName())); }

// `a` or `(a, b)`.
Result<std::vector<Expr>> ParseColumnNames(TokenCursor& in) {
  if (in.PeekIs(0, {"("})) return in.ListInParentheses(ParseColumnName);
  return ExprList(TRY(ParseColumnName(in)));
}

Result<Pivot::Entry> ParseEntry(TokenCursor& in, const Pivot& pivot) {
  const uint32_t mark = in.Mark();
  Pivot::Entry entry{TRY(pivot.name ? ParseColumnNames(in) : ParseExprGroup(in))};
  if (entry.values.size() != pivot.columns.size()) {
    return in.source().FailAt(in.SpanFrom(mark),
                              pivot.name ? "UNPIVOT_VALUE_SIZE_MISMATCH" : "PIVOT_VALUE_DATA_TYPE_MISMATCH",
                              "There are {} values for {} columns.", entry.values.size(), pivot.columns.size());
  }
  entry.alias = TRY(in.Alias());
  return entry;
}

// `sum(x) AS total`. FOR is no alias.
Result<SelectItem> ParseAggregate(TokenCursor& in) {
  SelectItem item{TRY(ParseExpr(in))};
  if (std::optional<Identifier> alias = in.PeekIs(0, {"FOR"}) ? std::nullopt : TRY(in.Alias()))
    item.aliases.push_back(*std::move(alias));
  return item;
}

Result<Pivot> ParsePivot(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  Pivot pivot;
  if (in.Accept("PIVOT (")) {
    pivot.aggregates = TRY(in.List(ParseAggregate));
    TRY(in.Expect("FOR"));
    pivot.columns = TRY(ParseColumnNames(in));
  } else {
    TRY(in.Expect("UNPIVOT"));
    pivot.includes_nulls = in.Accept("INCLUDE NULLS");
    if (!pivot.includes_nulls) in.Accept("EXCLUDE NULLS");
    TRY(in.Expect("("));
    pivot.columns = TRY(ParseColumnNames(in));
    TRY(in.Expect("FOR"));
    pivot.name = TRY(in.Name());
  }
  TRY(in.Expect("IN"));
  pivot.entries = TRY(in.ListInParentheses([&](TokenCursor& at) { return ParseEntry(at, pivot); }));
  TRY(in.Expect(")"));
  pivot.span = in.SpanFrom(mark);
  if (pivot.entries.size() * pivot.aggregates.size() > kMaxColumns) return TooManyColumns(in.source(), pivot.span);
  return pivot;
}

}  // namespace

Status ParsePivots(TokenCursor& in, Nesting& nesting, Relation& relation) {
  while (in.PeekIs(0, {"PIVOT", "UNPIVOT"})) {
    TRY(nesting.Wrap());
    const uint32_t mark = relation.span.begin;
    SelectBlock turned = SelectAll(std::move(relation));
    turned.pivot = std::make_shared<const Pivot>(TRY(ParsePivot(in)));
    relation = {in.SpanFrom(mark), Relation::Subquery{QueryOf(std::move(turned), in.SpanFrom(mark))}};
    relation.alias = TRY(in.Alias());
  }
  return {};
}

}  // namespace lakeload
