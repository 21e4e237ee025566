#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "sql/parse/grammar.h"
#include "types/cast.h"

namespace lakeload {
namespace {

// The type that holds exactly these digits; nothing if that takes more than 38.
std::optional<DataType> DecimalTypeOf(std::string_view number) {
  const size_t e = std::min(number.find('E'), number.size());
  int32_t exponent = 0;
  if (e < number.size()) {
    const std::string_view digits = number.substr(number[e + 1] == '+' ? e + 2 : e + 1);
    if (std::from_chars(digits.begin(), digits.end(), exponent).ec != std::errc()) return std::nullopt;
  }
  const std::string_view mantissa = number.substr(0, e);
  const size_t point = mantissa.find('.');
  const int64_t scale = static_cast<int64_t>(point == std::string_view::npos ? 0 : e - point - 1) - exponent;
  const std::string_view significant = mantissa.substr(std::min(mantissa.find_first_of("123456789"), e));
  const int64_t digits = std::max<int64_t>(std::ranges::count_if(significant, IsDigit), 1);
  const int64_t precision = scale < 0 ? digits - scale : std::max(digits, scale);
  if (precision > kMaxDecimalPrecision) return std::nullopt;
  return DataType::Decimal(static_cast<int>(precision), static_cast<int>(std::max<int64_t>(scale, 0)));
}

// The types that a number may have, narrowest first.
std::vector<DataType> NumberTypes(std::string_view number, std::string_view suffix) {
  if (suffix == "Y") return {TypeKind::kByte};
  if (suffix == "S") return {TypeKind::kShort};
  if (suffix == "L") return {TypeKind::kLong};
  if (suffix == "F") return {TypeKind::kFloat};
  if (suffix == "D" || (suffix.empty() && number.contains('E'))) return {TypeKind::kDouble};
  std::vector<DataType> types;
  if (suffix.empty() && !number.contains('.')) types = {TypeKind::kInt, TypeKind::kLong};
  if (const std::optional<DataType> decimal = DecimalTypeOf(number)) types.push_back(*decimal);
  return types;
}

Result<Expr> ParseNumber(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  const std::string sign = in.AcceptUnlisted("-") ? "-" : "";
  const std::string text = sign + ToUpper(in.source().TextOf(in.Take().span));
  const std::string number = text.substr(0, text.find_last_of("0123456789.") + 1);
  const std::vector<DataType> types = NumberTypes(number, std::string_view(text).substr(number.size()));
  for (const DataType& type : types) {
    Result<Value> value = CastValue(number, TypeKind::kString, type);
    if (value && !(type.IsFloating() && std::isinf(value->real()))) {
      return MakeLiteral(*std::move(value), type, in.SpanFrom(mark));
    }
  }
  if (types.size() == 1) {
    return in.source().FailAt(in.SpanFrom(mark), "INVALID_NUMERIC_LITERAL_RANGE", "This number is no {}.",
                              types[0].ToSql());
  }
  return in.source().FailAt(in.SpanFrom(mark), "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
                            "This number has more than {} digits. End it with D for a DOUBLE.", kMaxDecimalPrecision);
}

Result<Expr> ParseBinary(TokenCursor& in) {
  const SourceSpan span = in.Take().span;
  const std::string_view token = in.source().TextOf(span);
  const std::string digits = (token.size() % 2 == 0 ? "0" : "") + std::string(token.substr(2, token.size() - 3));
  std::string bytes;
  for (size_t at = 0; at < digits.size(); at += 2) {
    uint8_t byte = 0;
    const char* end = digits.data() + at + 2;
    if (std::from_chars(end - 2, end, byte, 16).ptr != end) {
      return in.source().FailAt(span, "INVALID_TYPED_LITERAL", "A binary literal holds only hexadecimal digits.");
    }
    bytes += static_cast<char>(byte);
  }
  return MakeLiteral(std::move(bytes), TypeKind::kBinary, span);
}

Result<Expr> ParseDatetime(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  const DataType type = TRY(ParseType(in));
  StringLiteral text = TRY(in.String());
  Result<Value> value = CastValue(text.text, TypeKind::kString, type);
  if (!value) {
    return in.source().FailAt(text.span, "INVALID_TYPED_LITERAL", "This is no {}. Write it like '2026-10-24{}'.",
                              type.ToSql(), type.IsTimestamp() ? " 08:30:00" : "");
  }
  if (!type.Is(TypeKind::kTimestamp)) return MakeLiteral(*std::move(value), type, in.SpanFrom(mark));
  return Expr{.kind = ExprKind::kCast,
              .span = in.SpanFrom(mark),
              .children = ExprList(MakeLiteral(std::move(text))),
              .type = type};
}

bool AtNumber(const TokenCursor& in) { return in.Peek(in.PeekIs(0, {"-"}) ? 1 : 0).kind == TokenKind::kNumber; }

bool AtDatetime(const TokenCursor& in) {
  return in.Peek(1).kind == TokenKind::kString && in.PeekIs(0, {"DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ"});
}

}  // namespace

bool AtLiteral(const TokenCursor& in) {
  return AtNumber(in) || in.AtString() || in.Peek().kind == TokenKind::kBinary ||
         in.PeekIs(0, {"NULL", "TRUE", "FALSE"}) || AtDatetime(in) || AtInterval(in);
}

Result<Expr> ParseLiteral(TokenCursor& in) {
  if (AtNumber(in)) return ParseNumber(in);
  if (in.AtString()) return MakeLiteral(TRY(in.String()));
  if (in.Peek().kind == TokenKind::kBinary) return ParseBinary(in);
  if (AtDatetime(in)) return ParseDatetime(in);
  if (AtInterval(in)) return ParseInterval(in);
  if (in.PeekIs(0, {"NULL"})) return MakeLiteral({}, TypeKind::kNull, in.Take().span);
  const bool truth = in.PeekIs(0, {"TRUE"});
  return MakeLiteral(truth, TypeKind::kBoolean, in.Take().span);
}

Expr MakeLiteral(Value value, DataType type, SourceSpan span) {
  return {.kind = ExprKind::kLiteral, .span = span, .value = std::move(value), .type = std::move(type)};
}

Expr MakeLiteral(StringLiteral literal) {
  return MakeLiteral(std::move(literal.text), TypeKind::kString, literal.span);
}

}  // namespace lakeload
