#include <algorithm>
#include <array>
#include <utility>

#include "lakeload/quoting.h"
#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

// From the loosest binding to the tightest, as in Spark's grammar.
enum class Level : uint8_t {
  kAny,
  kOr,
  kAnd,
  kNot,
  kPredicate,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kSign,
};

struct InfixOperator {
  std::string_view phrase;
  std::string_view function;
  Level level;
  bool negated = false;
};

constexpr auto kInfixOperators = std::to_array<InfixOperator>({
    {"OR", "or", Level::kOr},
    {"AND", "and", Level::kAnd},
    {"> > >", ">>>", Level::kShift},
    {"> >", ">>", Level::kShift},
    {"<<", "<<", Level::kShift},
    {"=", "=", Level::kComparison},
    {"==", "=", Level::kComparison},
    {"!=", "=", Level::kComparison, true},
    {"<>", "=", Level::kComparison, true},
    {"<=>", "<=>", Level::kComparison},
    {"<", "<", Level::kComparison},
    {"<=", "<=", Level::kComparison},
    {">", ">", Level::kComparison},
    {">=", ">=", Level::kComparison},
    {"|", "|", Level::kBitOr},
    {"^", "^", Level::kBitXor},
    {"&", "&", Level::kBitAnd},
    {"+", "+", Level::kSum},
    {"-", "-", Level::kSum},
    {"||", "concat", Level::kSum},
    {"*", "*", Level::kProduct},
    {"/", "/", Level::kProduct},
    {"%", "%", Level::kProduct},
    {"DIV", "div", Level::kProduct},
});

// Parses the operators that bind tighter than `floor`.
Result<Expr> ParseAbove(TokenCursor& in, Level floor);

const InfixOperator* PeekInfix(const TokenCursor& in) {
  if (in.Peek().kind != TokenKind::kSymbol && in.Peek().kind != TokenKind::kWord) return nullptr;
  size_t angles = 0;
  while (angles < 3 && in.PeekIs(angles, {">"}) && in.Peek(angles).span.begin == in.Mark() + angles) ++angles;
  const auto* found = std::ranges::find_if(kInfixOperators, [&](const InfixOperator& infix) {
    return angles > 1 ? infix.function == std::string(angles, '>') : in.PeekIs(0, {infix.phrase});
  });
  return found == kInfixOperators.end() ? nullptr : found;
}

Expr Negated(Expr expr, bool negate) {
  const SourceSpan span = expr.span;
  return negate ? MakeCall("not", ExprList(std::move(expr)), span) : std::move(expr);
}

// Each of these takes `left` and leaves the larger expression in its place.

Status ParseInfix(TokenCursor& in, const InfixOperator& infix, uint32_t mark, Expr& left) {
  // Long chains of these are common, so each is one call.
  const bool chains = infix.level <= Level::kAnd || infix.function == "concat";
  std::vector<Expr> operands = ExprList(std::move(left));
  do {
    TRY(in.Expect(infix.phrase));
    operands.push_back(TRY(ParseAbove(in, infix.level)));
  } while (chains && PeekInfix(in) == &infix);
  left = Negated(MakeCall(infix.function, std::move(operands), in.SpanFrom(mark)), infix.negated);
  return {};
}

Status ParseIs(TokenCursor& in, uint32_t mark, Expr& left) {
  bool negate = in.Accept("NOT");
  std::vector<Expr> operands = ExprList(std::move(left));
  if (in.Accept("NULL") || in.AcceptUnlisted("UNKNOWN")) {
    left = MakeCall(negate ? "isnotnull" : "isnull", std::move(operands), in.SpanFrom(mark));
    return {};
  }
  if (in.Accept("DISTINCT FROM")) {
    negate = !negate;
    operands.push_back(TRY(ParseValueExpr(in)));
  } else if (in.PeekIs(0, {"TRUE", "FALSE"})) {
    operands.push_back(TRY(ParseLiteral(in)));
  } else {
    return in.Unexpected("TRUE or FALSE");
  }
  left = Negated(MakeCall("<=>", std::move(operands), in.SpanFrom(mark)), negate);
  return {};
}

// NOT LIKE ANY holds where LIKE ALL does not.
Status ParseLikeOperands(TokenCursor& in, bool negate, std::string& function, std::vector<Expr>& operands) {
  if (in.PeekIs(0, {"ANY", "SOME", "ALL"}) && in.PeekIs(1, {"("})) {
    function += in.PeekIs(0, {"ALL"}) != negate ? " all" : " any";
    in.Take();
    std::ranges::move(TRY(in.ListInParentheses(ParseExpr)), std::back_inserter(operands));
    return {};
  }
  operands.push_back(TRY(ParseValueExpr(in)));
  if (in.AcceptUnlisted("ESCAPE")) operands.push_back(MakeLiteral(TRY(in.String())));
  return {};
}

bool AtPredicate(const TokenCursor& in) {
  return in.PeekIs(0, {"IS"}) ||
         in.PeekIs(in.PeekIs(0, {"NOT"}) ? 1 : 0, {"BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP"});
}

Status ParsePredicate(TokenCursor& in, uint32_t mark, Expr& left) {
  if (in.AcceptUnlisted("IS")) return ParseIs(in, mark, left);
  const bool negate = in.AcceptUnlisted("NOT");
  std::string function = ToLower(in.source().TextOf(in.Take().span));
  std::vector<Expr> operands = ExprList(std::move(left));
  if (function == "between") {
    operands.push_back(TRY(ParseValueExpr(in)));
    TRY(in.Expect("AND"));
    operands.push_back(TRY(ParseValueExpr(in)));
  } else if (function == "in" && AtQuery(in, 1)) {
    operands.push_back(TRY(ParseSubquery(in)));
  } else if (function == "in") {
    std::ranges::move(TRY(in.ListInParentheses(ParseExpr)), std::back_inserter(operands));
  } else if (function.ends_with("like") && function != "rlike") {
    TRY(ParseLikeOperands(in, negate, function, operands));
  } else {
    function = "rlike";
    operands.push_back(TRY(ParseValueExpr(in)));
  }
  left = Negated(MakeCall(function, std::move(operands), in.SpanFrom(mark)), negate);
  return {};
}

// What follows the colon of `raw:a.b[0]['c d']`. A name in backticks or brackets is written `['name']`.
Result<Expr> ParseJsonPath(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  std::string path = "$";
  do {
    if (!in.AcceptUnlisted("[")) {
      const bool is_plain = in.Peek().kind == TokenKind::kWord;
      const std::string name = TRY(in.Name()).text;
      path += is_plain ? "." + name : "[" + QuoteString(name) + "]";
      continue;
    }
    if (in.Accept("*")) {
      path += "[*]";
    } else {
      path += "[" + (in.AtString() ? QuoteString(TRY(in.String()).text) : Format("{}", TRY(in.WholeNumber()))) + "]";
    }
    TRY(in.Expect("]"));
  } while (in.PeekIs(0, {"["}) || in.AcceptUnlisted("."));
  return MakeLiteral({std::move(path), in.SpanFrom(mark)});
}

Status ParsePostfix(TokenCursor& in, uint32_t mark, Expr& left) {
  std::vector<Expr> operands = ExprList(std::move(left));
  const std::string_view symbol = in.source().TextOf(in.Take().span);
  if (symbol == "::") {
    DataType type = TRY(ParseType(in));
    left = {
        .kind = ExprKind::kCast, .span = in.SpanFrom(mark), .children = std::move(operands), .type = std::move(type)};
    return {};
  }
  if (symbol == "[") {
    operands.push_back(TRY(ParseExpr(in)));
    TRY(in.Expect("]"));
  } else if (symbol == ".") {
    Identifier field = TRY(in.Name());
    operands.push_back(MakeLiteral({std::move(field.text), field.span}));
  } else {
    operands.push_back(TRY(ParseJsonPath(in)));
  }
  left = MakeCall(symbol == "[" ? "[]" : symbol, std::move(operands), in.SpanFrom(mark));
  return {};
}

Result<Expr> ParsePrefixed(TokenCursor& in) {
  if (!in.PeekIs(0, {"NOT", "!", "-", "+", "~"}) || AtLiteral(in)) return ParsePrimary(in);
  const bool is_not = in.PeekIs(0, {"NOT", "!"});
  const SourceSpan span = in.Take().span;
  std::string_view function = is_not ? "not" : in.source().TextOf(span);
  if (function == "-") function = "negative";
  if (function == "+") function = "positive";
  std::vector<Expr> operand = ExprList(TRY(ParseAbove(in, is_not ? Level::kNot : Level::kSign)));
  return MakeCall(function, std::move(operand), in.SpanFrom(span.begin));
}

Result<Expr> ParseAbove(TokenCursor& in, Level floor) {
  Nesting nesting(in);
  TRY(nesting.Check());
  const uint32_t mark = in.Mark();
  Expr left = TRY(ParsePrefixed(in));
  while (true) {
    const InfixOperator* infix = PeekInfix(in);
    if (in.PeekIs(0, {"::", "[", ".", ":"})) {
      TRY(nesting.Wrap());
      TRY(ParsePostfix(in, mark, left));
    } else if (infix != nullptr && infix->level > floor) {
      TRY(nesting.Wrap());
      TRY(ParseInfix(in, *infix, mark, left));
    } else if (Level::kPredicate > floor && AtPredicate(in)) {
      TRY(nesting.Wrap());
      TRY(ParsePredicate(in, mark, left));
    } else {
      return left;
    }
  }
}

}  // namespace

Result<Expr> ParseExpr(TokenCursor& in) { return ParseAbove(in, Level::kAny); }
Result<Expr> ParseValueExpr(TokenCursor& in) { return ParseAbove(in, Level::kPredicate); }

Expr MakeCall(std::string_view name, std::vector<Expr> arguments, SourceSpan span) {
  return {.kind = ExprKind::kCall, .span = span, .name = std::string(name), .children = std::move(arguments)};
}

}  // namespace lakeload
