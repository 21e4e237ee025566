#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "types/data_type.h"
#include "types/text/datetime_pattern.h"
#include "types/text/number_style.h"
#include "types/text/number_text.h"
#include "types/time_zone.h"
#include "types/value.h"

namespace lakeload {

enum class Conversion : uint8_t {
  /// Into a column whose type was given: usual spellings are accepted, but nothing is rounded, cut or wrapped.
  kExact,
  /// Into a table's column whose type an earlier load inferred: as kExact, but `007` is no number.
  kInferredEarlier,
  /// Into a column whose type was inferred: only text from which that type would have been inferred.
  kInferred,
  /// Spark's CAST or, with a pattern, its to_date and to_timestamp.
  kCast,
  /// The same, with NULL for what does not fit.
  kTryCast,
};

/// How a file spells its values.
struct TextRules {
  Conversion conversion = Conversion::kExact;
  TimeZone zone;
  std::optional<DatetimePattern> date_pattern;
  std::optional<DatetimePattern> timestamp_pattern;
  NumberStyle number_style = NumberStyle::kUnknown;
  /// Otherwise the option `locale` states it.
  bool is_style_from_file = false;
  /// No column of numbers in the file has two currencies, so a currency may be dropped.
  bool takes_currency = false;
  /// Whether inference may give DATE.
  bool prefer_date = true;
  /// Spellings besides `NaN`, `Inf` and `-Inf`.
  std::string nan_text;
  std::string infinity_text;
  std::string negative_infinity_text;

  [[nodiscard]] bool KeepsCodes() const {
    return conversion == Conversion::kInferred || conversion == Conversion::kInferredEarlier;
  }
  [[nodiscard]] bool IsCast() const { return conversion == Conversion::kCast || conversion == Conversion::kTryCast; }
};

/// The general conversion of a file's text to a primitive type. Blank text is NULL, except as STRING or BINARY.
Parsed<Value> ParseText(std::string_view text, const DataType& type, const TextRules& rules);

/// Why `text` does not fit, and which option would help: "'12,5x' is not a valid INT."
std::string ExplainMisfit(Misfit misfit, std::string_view text, const DataType& type, const TextRules& rules);

}  // namespace lakeload
