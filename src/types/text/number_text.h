#pragma once

#include <array>
#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>

#include "types/data_type.h"
#include "types/value.h"

namespace lakeload {

inline constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDecimalPrecision + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// Why a text is not a value of some type.
enum class Misfit : uint8_t {
  kMalformed,
  kOutOfRange,
  /// The type would have to round or cut it.
  kTooPrecise,
  /// Day and month could be in either order.
  kAmbiguousDate,
  /// Its meaning depends on whether the file writes 1,234.5 or 1.234,5.
  kNeedsNumberStyle,
  /// It has a currency, and the column is not known to keep to one.
  kCurrency,
  /// It names a zone, such as BST, that has several meanings.
  kAmbiguousZone,
  /// It spells a number, but inference would have kept its text, as it keeps `007`.
  kKeptAsText,
};

template <typename T>
using Parsed = std::expected<T, Misfit>;

/// The parts of `-12.50e3`.
struct NumberText {
  bool negative = false;
  bool has_point = false;
  bool has_exponent = false;
  std::string_view whole;
  std::string_view fraction;
  int64_t exponent = 0;

  static std::optional<NumberText> Parse(std::string_view text);

  /// Digits from the first to the last that is not zero.
  [[nodiscard]] size_t SignificantDigits() const;
  /// The number times ten to the `scale`. Further digits round half up if `round`, and are a misfit otherwise.
  [[nodiscard]] Parsed<Int128> Unscaled(int scale, bool round) const;
};

/// The nearest value of a FLOAT or DOUBLE `type` to text that NumberText accepts. Infinite past the type's range.
double NearestReal(std::string_view text, const DataType& type);
/// `NaN`, `Inf` and `Infinity`, signed and in any letter case.
std::optional<double> ParseSpecialReal(std::string_view text);

/// Whether an integral or DECIMAL type has room for an unscaled number.
bool InRange(Int128 unscaled, const DataType& type);
/// That number as a Value of such a type.
Parsed<Value> ExactNumber(Int128 unscaled, const DataType& type);

std::string DecimalToText(Int128 unscaled, int scale);
/// As Java prints a float or a double: the shortest digits that read back the same, `1.0`, `1.0E7`, `NaN`.
std::string RealToText(double value, bool is_float);

}  // namespace lakeload
