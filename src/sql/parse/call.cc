#include <algorithm>
#include <array>
#include <utility>

#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Expr MakeNamedArgument(std::string name, Expr value, SourceSpan span) {
  return {
      .kind = ExprKind::kNamedArgument, .span = span, .name = std::move(name), .children = ExprList(std::move(value))};
}

Result<Expr> ParseArgument(TokenCursor& in) {
  if (!in.AtName() || !in.PeekIs(1, {"=>"})) return ParseExpr(in);
  Identifier name = TRY(in.Name());
  in.Take();
  Expr value = TRY(ParseExpr(in));
  return MakeNamedArgument(std::move(name.text), std::move(value), in.SpanFrom(name.span.begin));
}

Result<Expr> ParseStructArgument(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  Expr value = TRY(ParseExpr(in));
  std::optional<Identifier> alias = TRY(in.Alias());
  if (!alias) return value;
  return MakeNamedArgument(std::move(alias->text), std::move(value), in.SpanFrom(mark));
}

// A field or unit, such as YEAR, as a string.
Result<Expr> ParseUnitName(TokenCursor& in) {
  if (in.AtString()) return MakeLiteral(TRY(in.String()));
  const Identifier name = TRY(in.Name());
  return MakeLiteral({ToLower(name.text), name.span});
}

bool AtUnitArgument(const TokenCursor& in, std::string_view function) {
  static constexpr auto kFunctions = std::to_array<std::string_view>(
      {"timestampadd", "timestampdiff", "timediff", "dateadd", "date_add", "datediff", "date_diff"});
  return std::ranges::contains(kFunctions, function) && in.PeekIs(1, {","}) &&
         in.PeekIs(0, {"YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFYEAR", "HOUR", "MINUTE", "SECOND",
                       "MILLISECOND", "MICROSECOND"});
}

Status ParseUnitArguments(TokenCursor& in, Expr& call) {
  call.children = TRY(in.List(ParseArgument));
  // With two arguments, as in date_add(day, 1), the first is a column.
  if (call.children.size() == 3) {
    Expr& unit = call.children[0];
    unit = MakeLiteral({ToLower(unit.path[0]), unit.span});
  }
  return {};
}

Status ParseCastArguments(TokenCursor& in, Expr& call) {
  call.kind = std::exchange(call.name, {}) == "cast" ? ExprKind::kCast : ExprKind::kTryCast;
  call.children.push_back(TRY(ParseExpr(in)));
  TRY(in.Expect("AS"));
  call.type = TRY(ParseType(in));
  return {};
}

Status ParseTrimArguments(TokenCursor& in, Expr& call) {
  const bool has_side = in.PeekIs(0, {"BOTH", "LEADING", "TRAILING"}) && !in.PeekIs(1, {")", ",", "."});
  if (has_side) {
    if (!in.PeekIs(0, {"BOTH"})) call.name = in.PeekIs(0, {"LEADING"}) ? "ltrim" : "rtrim";
    in.Take();
  }
  if (!in.AcceptUnlisted("FROM")) {
    call.children.push_back(TRY(ParseExpr(in)));
    if (!in.Accept("FROM") && (has_side || !in.Accept(","))) return has_side ? Status(in.Unexpected()) : Status();
  }
  call.children.push_back(TRY(ParseExpr(in)));
  return {};
}

// Arguments that these keywords may separate, in this order, in place of commas.
Status ParseKeywordArguments(TokenCursor& in, Expr& call, std::initializer_list<std::string_view> keywords) {
  call.children.push_back(TRY(ParseValueExpr(in)));
  for (const std::string_view keyword : keywords) {
    if (!in.Accept(keyword) && !in.Accept(",")) break;
    call.children.push_back(TRY(ParseValueExpr(in)));
  }
  return {};
}

bool AcceptNullTreatment(TokenCursor& in, CallClauses& clauses) {
  if (!in.PeekIs(1, {"NULLS"})) return false;
  clauses.ignore_nulls = in.PeekIs(0, {"IGNORE"});
  return in.AcceptUnlisted("IGNORE NULLS") || in.AcceptUnlisted("RESPECT NULLS");
}

// All between the parentheses.
Status ParseArguments(TokenCursor& in, Expr& call, CallClauses& clauses) {
  const std::string_view name = call.name;
  if (name == "cast" || name == "try_cast") return ParseCastArguments(in, call);
  if (in.PeekIs(0, {")"})) return {};
  if (name == "trim") return ParseTrimArguments(in, call);
  if (name == "substring" || name == "substr") return ParseKeywordArguments(in, call, {"FROM", "FOR"});
  if (name == "overlay") return ParseKeywordArguments(in, call, {"PLACING", "FROM", "FOR"});
  if (name == "position") return ParseKeywordArguments(in, call, {"IN", ","});
  if (AtUnitArgument(in, name)) return ParseUnitArguments(in, call);
  if (name == "extract" && in.PeekIs(1, {"FROM"})) {
    call.children.push_back(TRY(ParseUnitName(in)));
    in.Take();
  }
  if (in.PeekIs(0, {"DISTINCT", "ALL"}) && !in.PeekIs(1, {")", ",", "."})) {
    clauses.distinct = in.PeekIs(0, {"DISTINCT"});
    in.Take();
  }
  std::ranges::move(TRY(in.List(name == "struct" ? ParseStructArgument : ParseArgument)),
                    std::back_inserter(call.children));
  AcceptNullTreatment(in, clauses);
  return {};
}

Status ParseTrailingClauses(TokenCursor& in, CallClauses& clauses) {
  if (in.AcceptUnlisted("WITHIN GROUP")) {
    TRY(in.Expect("( ORDER BY"));
    clauses.within_group = TRY(ParseSortKeys(in));
    TRY(in.Expect(")"));
  }
  if (in.AcceptUnlisted("FILTER (")) {
    TRY(in.Expect("WHERE"));
    clauses.filter = TRY(ParseExpr(in));
    TRY(in.Expect(")"));
  }
  AcceptNullTreatment(in, clauses);
  if (in.AcceptUnlisted("OVER")) clauses.over = TRY(ParseWindow(in));
  return {};
}

Result<FrameBound> ParseFrameBound(TokenCursor& in) {
  FrameBound bound;
  if (in.Accept("CURRENT ROW")) return bound;
  if (!in.Accept("UNBOUNDED")) bound.offset = TRY(ParseValueExpr(in));
  bound.side = in.Accept("PRECEDING") ? FrameBound::Side::kPreceding : FrameBound::Side::kFollowing;
  if (bound.side == FrameBound::Side::kFollowing) TRY(in.Expect("FOLLOWING"));
  return bound;
}

Status ParseFrame(TokenCursor& in, WindowSpec& window) {
  const bool counts_rows = in.Accept("ROWS");
  if (!counts_rows && !in.Accept("RANGE")) return {};
  WindowFrame& frame = window.frame.emplace(WindowFrame{.counts_rows = counts_rows});
  const bool has_end = in.Accept("BETWEEN");
  frame.start = TRY(ParseFrameBound(in));
  if (has_end) {
    TRY(in.Expect("AND"));
    frame.end = TRY(ParseFrameBound(in));
  }
  return {};
}

}  // namespace

Result<Expr> ParseCall(TokenCursor& in, const QualifiedName& function) {
  Expr call = MakeCall(ToLower(Join(function.parts, ".")), {}, {});
  if (call.name == "exists" && AtQuery(in, 1)) {
    call.children.push_back(TRY(ParseSubquery(in)));
  } else {
    // On the heap, as each level of nested calls would otherwise hold one on the stack.
    auto clauses = std::make_shared<CallClauses>();
    TRY(in.Expect("("));
    TRY(ParseArguments(in, call, *clauses));
    TRY(in.Expect(")"));
    if (call.kind == ExprKind::kCall) TRY(ParseTrailingClauses(in, *clauses));
    if (clauses->distinct || clauses->ignore_nulls || !clauses->within_group.empty() || clauses->filter ||
        clauses->over) {
      call.clauses = std::move(clauses);
    }
  }
  call.span = in.SpanFrom(function.span.begin);
  return call;
}

Result<WindowSpec> ParseWindow(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  WindowSpec window;
  const bool in_parentheses = in.Accept("(");
  if (!in_parentheses || (in.AtName() && in.PeekIs(1, {")"}))) {
    window.reference = TRY(in.Name());
  } else {
    if (in.Accept("PARTITION BY")) window.partition_by = TRY(in.List(ParseExpr));
    if (in.Accept("ORDER BY")) window.order_by = TRY(ParseSortKeys(in));
    TRY(ParseFrame(in, window));
  }
  if (in_parentheses) TRY(in.Expect(")"));
  window.span = in.SpanFrom(mark);
  return window;
}

}  // namespace lakeload
