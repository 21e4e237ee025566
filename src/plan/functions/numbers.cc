// Rounding, mathematics, and numbers as text.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/text.h"
#include "plan/functions/arithmetic.h"
#include "plan/functions/characters.h"
#include "types/cast.h"
#include "types/text/text_cursor.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;

enum class Rounding : uint8_t { kHalfUp, kHalfEven, kCeiling, kFloor };

Int128 DropDigits(Int128 number, int64_t digits, Rounding mode) {
  if (digits <= 0) return number;
  const bool drops_all = digits > kMaxDecimalPrecision;
  const Int128 divisor = drops_all ? kPowersOfTen.back() : kPowersOfTen.at(digits);
  const Int128 kept = number / divisor;
  const Int128 dropped = number < 0 ? -(number % divisor) : number % divisor;
  bool away =
      !drops_all && (dropped > divisor / 2 || (dropped == divisor / 2 && (mode == Rounding::kHalfUp || kept % 2 != 0)));
  if (mode == Rounding::kCeiling || mode == Rounding::kFloor)
    away = dropped != 0 && (number < 0) == (mode == Rounding::kFloor);
  return away ? kept + (number < 0 ? -1 : 1) : kept;
}

// `digits` times ten to the minus `scale`.
struct Digits {
  Int128 digits = 0;
  int64_t scale = 0;

  /// Of a finite number, the fewest digits that read back the same.
  static Digits Of(In row, size_t index) {
    if (!row.type(index).IsFloating()) return {row.Unscaled(index), row.type(index).scale()};
    const std::string text = RealToText(row.Real(index), false);
    const NumberText number = *NumberText::Parse(text);
    const int64_t scale = std::ssize(number.fraction) - number.exponent;
    return {number.Unscaled(static_cast<int>(scale), false).value_or(0), scale};
  }

  [[nodiscard]] Digits Rounded(int64_t places, Rounding mode) const {
    return {DropDigits(digits, scale - places, mode), std::min(scale, places)};
  }

  /// Without a sign or an exponent. There must be no more than `places` digits after the point.
  [[nodiscard]] std::string Fixed(int64_t places, bool grouped) const {
    std::string text = DecimalToText(digits < 0 ? -digits : digits, 0).append(digits == 0 ? 0 : places - scale, '0');
    text.insert(0, std::max<int64_t>(places + 1 - std::ssize(text), 0), '0');
    int64_t point = std::ssize(text) - places;
    if (places > 0) text.insert(point, ".");
    while (grouped && point > 3) text.insert(point -= 3, ",");
    return text;
  }
};

Result<Value> Round(In row, int64_t places, Rounding mode) {
  const DataType& type = row.result();
  if (type.IsFloating() && !std::isfinite(row.Real(0))) return row[0];
  const Digits rounded = Digits::Of(row, 0).Rounded(places, mode);
  if (type.IsFloating()) return NearestReal(Format("{}e{}", DecimalToText(rounded.digits, 0), -rounded.scale), type);
  Int128 unscaled = rounded.digits;
  for (int64_t scale = rounded.scale; scale < 0 && unscaled != 0; ++scale) {
    if (__builtin_mul_overflow(unscaled, 10, &unscaled)) return Overflow();
  }
  if (const Parsed<Value> number = ExactNumber(unscaled, type)) return *number;
  return Overflow();
}

Result<TypedExpr> BindRound(Call& call) {
  const Rounding mode = call.name == "round"    ? Rounding::kHalfUp
                        : call.name == "bround" ? Rounding::kHalfEven
                        : call.name == "floor"  ? Rounding::kFloor
                                                : Rounding::kCeiling;
  DataType type = call.args[0].type;
  if (mode >= Rounding::kCeiling && call.args.size() == 1 && !type.Is(kDecimal)) {
    if (type.IsIntegral()) return Cast(std::move(call.args[0]), kLong, {});
    return Computed(call, kLong, [mode](In row) -> int64_t {
      const double whole = mode == Rounding::kFloor ? std::floor(row.Real(0)) : std::ceil(row.Real(0));
      return std::isnan(whole) ? 0 : whole >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(std::max(whole, -0x1p63));
    });
  }
  if (mode >= Rounding::kCeiling) {
    if (call.args.size() == 1 && type.scale() == 0) return std::move(call.args[0]);
    type = type.Is(kDouble) ? DataType::Decimal(30, 15) : type.Is(kFloat) ? DataType::Decimal(14, 7) : AsDecimal(type);
    TRY(CastArgument(call, 0, type));
  }
  const Value given = call.args.size() > 1 ? TRY(ConstantArgument(call, 1)) : 0;
  const int places = given.is_null() ? 0 : static_cast<int>(std::clamp<int64_t>(given.integer(), -1000, 1000));
  if (type.Is(kDecimal)) {
    const int scale = std::clamp(places, 0, type.scale());
    type = DataType::Decimal(
        std::min(std::max(type.precision() - type.scale(), -places) + 1 + scale, kMaxDecimalPrecision), scale);
  }
  return Computed(call, type, [=](In row) { return Round(row, places, mode); });
}

Result<TypedExpr> BindReal(Call& call) {
  static const std::map<std::string_view, double (*)(double)> kNamed = {
      {"sqrt", std::sqrt},   {"cbrt", std::cbrt}, {"exp", std::exp},   {"expm1", std::expm1}, {"sin", std::sin},
      {"cos", std::cos},     {"tan", std::tan},   {"asin", std::asin}, {"acos", std::acos},   {"atan", std::atan},
      {"sinh", std::sinh},   {"cosh", std::cosh}, {"tanh", std::tanh}, {"asinh", std::asinh}, {"acosh", std::acosh},
      {"atanh", std::atanh}, {"rint", std::rint}};
  return Computed(call, kDouble, [compute = kNamed.at(call.name)](In row) { return compute(row.Real(0)); });
}

std::optional<double> Logarithm(In row) {
  const double number = row.Real(row.size() - 1);
  if (number <= 0 || row.Real(0) <= 0) return std::nullopt;
  return std::log(number) / (row.size() == 2 ? std::log(row.Real(0)) : 1);
}

// Java has no result for 1 to an infinite or unknown power.
double Power(In row) {
  return std::abs(row.Real(0)) == 1 && !std::isfinite(row.Real(1)) ? NAN : std::pow(row.Real(0), row.Real(1));
}

Value Factorial(In row) {
  if (row.Int(0) < 0 || row.Int(0) > 20) return {};
  int64_t product = 1;
  for (int64_t factor = 2; factor <= row.Int(0); ++factor) product *= factor;
  return product;
}

Result<int64_t> BitAt(In row) {
  const int64_t bits = 8 << (std::to_underlying(row.type(0).kind()) - std::to_underlying(kByte));
  if (row.Int(1) >= 0 && row.Int(1) < bits) return (row.Int(0) >> row.Int(1)) & 1;
  return Fail("INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE", "A {} has the bits 0 to {}.", row.type(0).ToSql(),
              bits - 1);
}

Value WidthBucket(In row) {
  const int64_t buckets = row.Int(3);
  const double part = (row.Real(0) - row.Real(1)) / (row.Real(2) - row.Real(1));
  if (buckets <= 0 || buckets == INT64_MAX || std::isnan(row.Real(0)) || row.Real(1) == row.Real(2) ||
      !std::isfinite(row.Real(2) - row.Real(1)))
    return {};
  if (part < 0 || part >= 1) return part < 0 ? 0 : buckets + 1;
  return static_cast<int64_t>(static_cast<double>(buckets) * (row.Real(0) - row.Real(1)) /
                              (row.Real(2) - row.Real(1))) +
         1;
}

constexpr int kMostPlaces = 340;

bool IsNegative(In row, size_t index) {
  return row.type(index).IsFloating() ? std::signbit(row.Real(index)) : row.Unscaled(index) < 0;
}

Value FormatNumber(In row) {
  if (row.Int(1) < 0) return {};
  const int places = static_cast<int>(std::min<int64_t>(row.Int(1), kMostPlaces));
  const std::string sign = IsNegative(row, 0) ? "-" : "";
  if (row.type(0).IsFloating() && !std::isfinite(row.Real(0))) return std::isnan(row.Real(0)) ? "NaN" : sign + "∞";
  Digits digits = Digits::Of(row, 0);
  if (row.type(0).IsFloating() && digits.scale > places) {
    // The exact binary value decides what looks like a tie.
    const std::string text = Format("{:.{}f}", row.Real(0), places);
    digits = {NumberText::Parse(text)->Unscaled(places, false).value_or(0), places};
  }
  return sign + digits.Rounded(places, Rounding::kHalfEven).Fixed(places, true);
}

// One `%[argument$][flags][width][.precision]conversion` of Java's Formatter.
struct Specifier {
  std::string_view flags;
  int width = 0;
  int precision = -1;
  char conversion = '\0';

  [[nodiscard]] std::optional<std::string> Number(In row, size_t index) const {
    const DataType& type = row.type(index);
    const int places = precision < 0 ? 6 : std::min(precision, kMostPlaces);
    if (type.IsIntegral() && (conversion == 'x' || conversion == 'o')) {
      const int bits = 8 << (std::to_underlying(type.kind()) - std::to_underlying(kByte));
      const uint64_t number = static_cast<uint64_t>(row.Int(index)) & (UINT64_MAX >> (64 - bits));
      return conversion == 'x' ? Format("{:x}", number) : Format("{:o}", number);
    }
    if (type.IsIntegral() ? conversion != 'd' : !type.IsNumeric() || (conversion != 'f' && conversion != 'e'))
      return std::nullopt;
    if (type.IsFloating() && !std::isfinite(row.Real(index))) return RealToText(row.Real(index), false);
    const std::string sign = IsNegative(row, index) ? "-" : flags.contains('+') ? "+" : flags.contains(' ') ? " " : "";
    Digits digits = Digits::Of(row, index);
    if (conversion != 'e') {
      const int shown = type.IsIntegral() ? 0 : places;
      return sign + digits.Rounded(shown, Rounding::kHalfUp).Fixed(shown, flags.contains(','));
    }
    const auto exponent = [&] {
      return digits.digits == 0 ? 0 : std::ssize(Digits{digits.digits}.Fixed(0, false)) - 1 - digits.scale;
    };
    digits = digits.Rounded(places - exponent(), Rounding::kHalfUp);
    const Digits mantissa = Digits{digits.digits, digits.scale + exponent()}.Rounded(places, Rounding::kHalfUp);
    return Format("{}{}e{:+03}", sign, mantissa.Fixed(places, false), exponent());
  }

  [[nodiscard]] std::optional<std::string> Spell(In row, size_t index) const {
    if (conversion == 'b') return !row.IsNull(index) && row[index] != Value(false) ? "true" : "false";
    if (row.IsNull(index)) return "null";
    if (conversion != 's') return Number(row, index);
    const std::string text = ValueToText(row[index], row.type(index), row.zone());
    size_t size = precision < 0 ? text.size() : 0;
    for (int i = 0; i < precision && size < text.size(); ++i)
      size += FirstCharacter(std::string_view(text).substr(size)).size();
    return text.substr(0, size);
  }

  [[nodiscard]] std::string Padded(std::string text) const {
    const bool zeros = flags.contains('0');
    const size_t at = flags.contains('-') ? text.size() : zeros && text.find_first_of("+- ") == 0 ? 1 : 0;
    return text.insert(at, std::max<int64_t>(width - static_cast<int64_t>(CountCodePoints(text)), 0),
                       zeros ? '0' : ' ');
  }
};

Result<Value> FormatString(In row) {
  if (row.IsNull(0)) return Value();
  std::string out;
  int next = 0;
  for (TextCursor rest(row.Text(0));;) {
    out += rest.TakeWhile([](char c) { return c != '%'; });
    if (!rest.Skip('%')) return out;
    if (const char plain = rest.Peek(); rest.Skip('%') || rest.Skip('n')) {
      out += plain == 'n' ? '\n' : '%';
      continue;
    }
    int index = 0;
    if (TextCursor ahead = rest; ahead.Number(1, 6, index) && ahead.Skip('$')) {
      rest = ahead;
    } else {
      index = ++next;
    }
    Specifier specifier{.flags = rest.TakeWhile([](char c) { return std::string_view("-+ 0,").contains(c); })};
    rest.Number(1, 6, specifier.width);
    if (rest.Skip('.')) rest.Number(1, 6, specifier.precision);
    const char letter = rest.Peek();
    specifier.conversion = static_cast<char>(letter | 0x20);
    const bool is_valid = IsAsciiLetter(letter) && rest.Skip(letter) && index >= 1 && std::cmp_less(index, row.size());
    const std::optional<std::string> text = is_valid ? specifier.Spell(row, index) : std::nullopt;
    if (!text) {
      return Fail("INVALID_PARAMETER_VALUE.FORMAT_STRING",
                  "The format {} does not fit its arguments. Use %s for any value, %d, %x or %o for a whole number, "
                  "and %f or %e for others.",
                  Quoted(row.Text(0)));
    }
    out += specifier.Padded(letter == specifier.conversion ? *text : ToUpper(*text));
  }
}

constexpr auto kFunctions = std::to_array<Function>({
    {"round bround ceil ceiling floor", "numeric int?", BindRound},
    {"sqrt cbrt exp expm1 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh rint", "double", BindReal},
    {"cot", "double -> double", [](In row) { return 1 / std::tan(row.Real(0)); }},
    {"sec", "double -> double", [](In row) { return 1 / std::cos(row.Real(0)); }},
    {"csc", "double -> double", [](In row) { return 1 / std::sin(row.Real(0)); }},
    {"atan2", "double double -> double", [](In row) { return std::atan2(row.Real(0) + 0.0, row.Real(1) + 0.0); }},
    {"hypot", "double double -> double", [](In row) { return std::hypot(row.Real(0), row.Real(1)); }},
    {"degrees", "double -> double", [](In row) { return row.Real(0) * (180 / std::numbers::pi); }},
    {"radians", "double -> double", [](In row) { return row.Real(0) * (std::numbers::pi / 180); }},
    {"ln", "double -> double", Each<Logarithm>()},
    {"log", "double double? -> double", Each<Logarithm>()},
    {"log2", "double -> double",
     [](In row) { return row.Real(0) <= 0 ? Value() : std::log(row.Real(0)) / std::numbers::ln2; }},
    {"log10", "double -> double", [](In row) { return row.Real(0) <= 0 ? Value() : std::log10(row.Real(0)); }},
    {"log1p", "double -> double", [](In row) { return row.Real(0) <= -1 ? Value() : std::log1p(row.Real(0)); }},
    {"pow power", "double double -> double", Each<Power>()},
    {"sign signum", "double -> double",
     [](In row) { return row.Real(0) > 0   ? 1
                         : row.Real(0) < 0 ? -1
                                           : row.Real(0); }},
    {"pi", "-> double", [](In) { return std::numbers::pi; }},
    {"e", "-> double", [](In) { return std::numbers::e; }},
    {"factorial", "int -> bigint", Each<Factorial>()},
    {"bit_count", "integral -> int", [](In row) { return std::popcount(static_cast<uint64_t>(row.Int(0))); }},
    {"bit_get getbit", "integral int -> tinyint", Each<BitAt>()},
    {"width_bucket", "double double double bigint -> bigint", Each<WidthBucket>()},
    {"format_number", "numeric integral -> string", Each<FormatNumber>()},
    {"format_string printf", "string any* -> string", Each<FormatString>(), kTakesNulls},
});

}  // namespace

Functions NumberFunctions() { return kFunctions; }

}  // namespace lakeload
