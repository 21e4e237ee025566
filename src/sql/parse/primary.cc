#include <utility>

#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Result<Expr> ParseExceptedColumn(TokenCursor& in) { return MakeColumn(TRY(in.DottedName())); }

// After the star.
Result<Expr> ParseStar(TokenCursor& in, uint32_t mark, std::vector<std::string> path) {
  Expr star{.kind = ExprKind::kStar, .path = std::move(path)};
  if (in.PeekIs(0, {"EXCEPT"}) && in.PeekIs(1, {"("}) && in.AtName(2) && !AtQuery(in, 2)) {
    in.Take();
    star.children = TRY(in.ListInParentheses(ParseExceptedColumn));
  }
  star.span = in.SpanFrom(mark);
  return star;
}

// `case` is a column where no expression or WHEN follows it.
bool AtCase(const TokenCursor& in) {
  if (!in.PeekIs(0, {"CASE"}) || in.PeekIs(1, {"FROM", "AS", "IS", "IN"})) return false;
  const TokenKind next = in.Peek(1).kind;
  return next != TokenKind::kEnd && (next != TokenKind::kSymbol || in.PeekIs(1, {"(", "-", "+", ":"}));
}

Result<Expr> ParseCase(TokenCursor& in) {
  const uint32_t mark = in.Take().span.begin;
  const bool has_subject = !in.PeekIs(0, {"WHEN"});
  std::vector<Expr> operands;
  if (has_subject) operands.push_back(TRY(ParseExpr(in)));
  TRY(in.Expect("WHEN"));
  do {
    operands.push_back(TRY(ParseExpr(in)));
    TRY(in.Expect("THEN"));
    operands.push_back(TRY(ParseExpr(in)));
  } while (in.Accept("WHEN"));
  operands.push_back(in.Accept("ELSE") ? TRY(ParseExpr(in)) : MakeLiteral({}, TypeKind::kNull, in.Peek().span));
  TRY(in.Expect("END"));
  return MakeCall(has_subject ? "case" : "case when", std::move(operands), in.SpanFrom(mark));
}

// `x -> ...` or `(x, y) -> ...`.
bool AtLambda(const TokenCursor& in) {
  if (!in.PeekIs(0, {"("})) return in.AtName() && in.PeekIs(1, {"->"});
  size_t ahead = 1;
  while (in.AtName(ahead) && in.PeekIs(ahead + 1, {","})) ahead += 2;
  return in.AtName(ahead) && in.PeekIs(ahead + 1, {")"}) && in.PeekIs(ahead + 2, {"->"});
}

Result<Expr> ParseLambda(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  Expr lambda{.kind = ExprKind::kLambda};
  for (Identifier& parameter : in.AtName() ? std::vector{TRY(in.Name())} : TRY(in.NameList())) {
    lambda.path.push_back(std::move(parameter.text));
  }
  TRY(in.Expect("->"));
  lambda.children.push_back(TRY(ParseExpr(in)));
  lambda.span = in.SpanFrom(mark);
  return lambda;
}

Result<Expr> ParseParentheses(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  std::vector<Expr> items = TRY(in.ListInParentheses(ParseExpr));
  if (items.size() == 1) return std::move(items[0]);
  return MakeCall("struct", std::move(items), in.SpanFrom(mark));
}

Result<Expr> ParseNamed(TokenCursor& in) {
  if (in.PeekIs(0, {"CURRENT_DATE", "CURRENT_TIMESTAMP", "CURRENT_USER"}) && !in.PeekIs(1, {"(", "."})) {
    const SourceSpan span = in.Take().span;
    return MakeCall(ToLower(in.source().TextOf(span)), {}, span);
  }
  QualifiedName name = TRY(in.DottedName());
  if (in.PeekIs(0, {"("})) return ParseCall(in, name);
  if (in.PeekIs(0, {"."}) && in.Accept(". *")) return ParseStar(in, name.span.begin, std::move(name.parts));
  return MakeColumn(std::move(name));
}

}  // namespace

Expr MakeColumn(QualifiedName name) {
  return {.kind = ExprKind::kColumn, .span = name.span, .path = std::move(name.parts)};
}

Result<Expr> ParsePrimary(TokenCursor& in) {
  if (AtLiteral(in)) return ParseLiteral(in);
  if (AtLambda(in)) return ParseLambda(in);
  if (AtCase(in)) return ParseCase(in);
  if (in.PeekIs(0, {"("})) return AtQuery(in, 1) ? ParseSubquery(in) : ParseParentheses(in);
  if (in.PeekIs(0, {"*"})) return ParseStar(in, in.Take().span.begin, {});
  // Taken for a column, one of these would hide a missing expression and move the error far from its cause.
  const bool starts_clause = in.PeekIs(0, {"SELECT", "FROM", "WHERE"}) && !in.PeekIs(1, {",", ".", ")", "FROM", "AS"});
  if (!in.AtName() || starts_clause) return in.Unexpected("an expression");
  return ParseNamed(in);
}

Result<Expr> ParseSubquery(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  TRY(in.Expect("("));
  QueryPtr query = TRY(ParseQuery(in));
  TRY(in.Expect(")"));
  return Expr{.kind = ExprKind::kSubquery, .span = in.SpanFrom(mark), .query = std::move(query)};
}

}  // namespace lakeload
