#include "types/text/number_text.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "types/text/text_cursor.h"

namespace lakeload {

std::optional<NumberText> NumberText::Parse(std::string_view text) {
  TextCursor cursor(text);
  NumberText number;
  number.negative = cursor.Skip('-');
  if (!number.negative) cursor.Skip('+');
  number.whole = cursor.TakeWhile(IsDigit);
  number.has_point = cursor.Skip('.');
  number.fraction = cursor.TakeWhile(IsDigit);
  if (number.whole.empty() && number.fraction.empty()) return std::nullopt;
  number.has_exponent = cursor.Skip('e') || cursor.Skip('E');
  if (number.has_exponent) {
    const bool negative = cursor.Skip('-');
    if (!negative) cursor.Skip('+');
    int64_t exponent = 0;
    const std::string_view digits = cursor.TakeWhile(IsDigit);
    if (digits.empty()) return std::nullopt;
    // Any greater one is as far out of range.
    constexpr int64_t kMostExponent = 999'999'999;
    for (const char digit : digits) exponent = std::min((exponent * 10) + (digit - '0'), kMostExponent);
    number.exponent = negative ? -exponent : exponent;
  }
  if (!cursor.AtEnd()) return std::nullopt;
  return number;
}

size_t NumberText::SignificantDigits() const {
  const std::string digits = std::string(whole).append(fraction);
  const size_t first = digits.find_first_not_of('0');
  return first == std::string::npos ? 0 : digits.find_last_not_of('0') - first + 1;
}

Parsed<Int128> NumberText::Unscaled(int scale, bool round) const {
  constexpr Int128 kRoomForADigit = kPowersOfTen[kMaxDecimalPrecision - 1];
  int64_t wanted = std::ssize(whole) + exponent + scale;
  Int128 unscaled = 0;
  for (const std::string_view part : {whole, fraction}) {
    for (const char digit : part) {
      if (wanted > 0) {
        if (unscaled >= kRoomForADigit) return std::unexpected(Misfit::kOutOfRange);
        unscaled = (unscaled * 10) + (digit - '0');
      } else if (!round && digit != '0') {
        return std::unexpected(Misfit::kTooPrecise);
      } else if (wanted == 0 && digit >= '5') {
        ++unscaled;
      }
      --wanted;
    }
  }
  for (; wanted > 0 && unscaled != 0; --wanted) {
    if (unscaled >= kRoomForADigit) return std::unexpected(Misfit::kOutOfRange);
    unscaled *= 10;
  }
  return negative ? -unscaled : unscaled;
}

double NearestReal(std::string_view text, const DataType& type) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto parse = [&](auto value) -> double {
    fast_float::from_chars(text.data(), text.data() + text.size(), value);
    return value;
  };
  return type.Is(TypeKind::kFloat) ? parse(0.0F) : parse(0.0);
}

std::optional<double> ParseSpecialReal(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (EqualsIgnoreCase(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  if (!EqualsIgnoreCase(text, "inf") && !EqualsIgnoreCase(text, "infinity")) return std::nullopt;
  return negative ? -std::numeric_limits<double>::infinity() : std::numeric_limits<double>::infinity();
}

bool InRange(Int128 unscaled, const DataType& type) {
  switch (type.kind()) {
    case TypeKind::kByte: return unscaled == static_cast<int8_t>(unscaled);
    case TypeKind::kShort: return unscaled == static_cast<int16_t>(unscaled);
    case TypeKind::kInt: return unscaled == static_cast<int32_t>(unscaled);
    case TypeKind::kLong: return unscaled == static_cast<int64_t>(unscaled);
    default: return -kPowersOfTen.at(type.precision()) < unscaled && unscaled < kPowersOfTen.at(type.precision());
  }
}

Parsed<Value> ExactNumber(Int128 unscaled, const DataType& type) {
  if (!InRange(unscaled, type)) return std::unexpected(Misfit::kOutOfRange);
  return type.IsIntegral() ? Value(static_cast<int64_t>(unscaled)) : Value(unscaled);
}

std::string DecimalToText(Int128 unscaled, int scale) {
  std::array<char, 48> buffer{};
  std::string digits(buffer.data(),
                     std::to_chars(buffer.begin(), buffer.end(), unscaled < 0 ? -unscaled : unscaled).ptr);
  if (scale > 0) {
    if (std::ssize(digits) <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
    digits.insert(digits.size() - scale, ".");
  }
  return unscaled < 0 ? "-" + digits : digits;
}

std::string RealToText(double value, bool is_float) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  std::array<char, 32> buffer{};
  constexpr auto kScientific = std::chars_format::scientific;
  const char* end = is_float ? std::to_chars(buffer.begin(), buffer.end(), static_cast<float>(value), kScientific).ptr
                             : std::to_chars(buffer.begin(), buffer.end(), value, kScientific).ptr;
  const NumberText number = NumberText::Parse({buffer.data(), end}).value_or(NumberText{});
  std::string digits = std::string(number.whole).append(number.fraction);
  const bool plain = number.exponent >= -3 && number.exponent < 7;
  if (plain && number.exponent < 0) digits.insert(0, static_cast<size_t>(-number.exponent), '0');
  const auto whole_digits = static_cast<size_t>(plain ? std::max<int64_t>(number.exponent, 0) + 1 : 1);
  digits.resize(std::max(digits.size(), whole_digits + 1), '0');
  digits.insert(whole_digits, ".");
  return (number.negative ? "-" : "") + digits + (plain ? "" : "E" + std::to_string(number.exponent));
}

}  // namespace lakeload
