#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/typed/stored_array.h"

// Durations and times of day, which Delta lacks. Each file counts them in a unit of its own, and a column must not.

namespace lakeload {

bool IsClockValue(const arrow::ArrayData& data);

/// STRING for a time of day, and a DECIMAL of seconds for a duration.
DataType InferredClockType(const arrow::ArrayData& data);

/// `09:30:00.25` for a time of day, and seconds such as `90.5` for a duration, whatever the file's unit.
std::string ClockValueToText(const arrow::ArrayData& data, int64_t row);

/// Holds any of them in seconds.
DataType SecondsType();
Int128 NanosecondsAt(const arrow::ArrayData& data, int64_t row);

/// The integer type that stands for the file's unit, and so takes its counts as they are: INT for a time of day in
/// milliseconds, and BIGINT for one in microseconds and for a duration in nanoseconds. Nothing for other units.
std::optional<DataType> CountType(const arrow::ArrayData& data);

/// Such as "durations in milliseconds".
std::string DescribeClockValues(const arrow::ArrayData& data);

}  // namespace lakeload
