#pragma once

#include <cstdint>
#include <string>

#include "base/format.h"
#include "types/calendar.h"
#include "types/data_type.h"
#include "types/value.h"

namespace lakeload {

/// Outside these years, readers disagree about how a date is spelled.
constexpr bool HasFourDigitYear(int64_t days) { return days >= ToDays({1, 1, 1}) && days <= ToDays({9999, 12, 31}); }

inline bool HasFourDigitYear(const Value& datetime, const DataType& type) {
  return HasFourDigitYear(FloorDiv(datetime.integer(), type.IsTimestamp() ? kMicrosPerDay : 1));
}

/// `2026-10-24T08:30:00.500000`, with `separator` for the `T`.
inline std::string IsoTimestamp(int64_t micros, char separator) {
  const CivilDate date = ToCivil(FloorDiv(micros, kMicrosPerDay));
  const int64_t time = FloorMod(micros, kMicrosPerDay);
  return Format("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}.{:06}", date.year, date.month, date.day, separator,
                time / kMicrosPerHour, time / kMicrosPerMinute % 60, time / kMicrosPerSecond % 60,
                time % kMicrosPerSecond);
}

}  // namespace lakeload
