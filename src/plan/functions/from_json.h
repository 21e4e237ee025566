#pragma once

#include <optional>

#include "types/arrays.h"
#include "types/text/datetime_pattern.h"
#include "types/time_zone.h"

namespace lakeload {

struct FromJsonOptions {
  bool fails = false;
  bool omits_nulls = true;
  std::optional<DatetimePattern> date_pattern;
  std::optional<DatetimePattern> timestamp_pattern;
  std::optional<DatetimePattern> ntz_pattern;
  TimeZone zone;

  [[nodiscard]] const std::optional<DatetimePattern>& PatternFor(const DataType& type) const {
    return type.Is(TypeKind::kDate) ? date_pattern : type.Is(TypeKind::kTimestamp) ? timestamp_pattern : ntz_pattern;
  }
};

/// Reads each text as the nested `type`. A field that does not fit its type is NULL, and so is an array or map with
/// such an element.
Result<ArrayPtr> FromJson(const arrow::Array& texts, const DataType& type, const FromJsonOptions& options);

}  // namespace lakeload
