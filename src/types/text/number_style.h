#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lakeload {

/// How a file writes its numbers.
enum class NumberStyle : uint8_t {
  /// Nothing shows it, so neither `1,234` nor `1.234` can be read.
  kUnknown,
  /// No value shows it, but the format suggests a decimal point: `1.234` can be read where a fraction is expected.
  kLikelyPoint,
  /// 1,234.50
  kPoint,
  /// 1.234,50
  kComma,
  /// The format's own numbers, such as JSON's: a decimal point, no groups, and never a code that looks like a number.
  kPlain,
};

/// The style of a locale such as `de-DE`. Nothing for a language that ICU does not know.
std::optional<NumberStyle> NumberStyleOfLocale(std::string_view locale);

}  // namespace lakeload
