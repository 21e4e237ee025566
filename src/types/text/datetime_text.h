#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/calendar.h"
#include "types/data_type.h"
#include "types/text/number_text.h"
#include "types/time_zone.h"

namespace lakeload {

inline constexpr std::array<std::string_view, 12> kMonthNames = {"January",   "February", "March",    "April",
                                                                 "May",       "June",     "July",     "August",
                                                                 "September", "October",  "November", "December"};
inline constexpr std::array<std::string_view, 7> kWeekdayNames = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                                  "Friday", "Saturday", "Sunday"};

/// A valid date and time of day as a text spells them.
struct DatetimeText {
  CivilDate date;
  bool has_time = false;
  int64_t micros_of_day = 0;
  /// The text has digits past the microseconds that are not zero.
  bool has_nanos = false;
  std::optional<TimeZone> zone;
  /// In place of `zone`, a name such as `BST`, whose meaning To looks up. See zone_abbreviations.h.
  std::string zone_abbreviation;

  /// Takes a zone as files name it. Returns false for an unknown one.
  bool SetFileZone(std::string_view name);
  /// Returns false for a time that no clock shows.
  bool SetTime(int hour, int minute, int second, std::string_view fraction);
  /// Days or microseconds for a DATE, TIMESTAMP or TIMESTAMP_NTZ. What the type has no place for is dropped.
  [[nodiscard]] Parsed<int64_t> To(TypeKind kind, const TimeZone& default_zone) const;
  /// Whether To would drop something.
  [[nodiscard]] bool Exceeds(TypeKind kind) const;
};

/// What Spark's CAST accepts as a DATE: `2026`, `2026-1-5`, `2026-01-05 anything`.
std::optional<DatetimeText> ParseSqlDate(std::string_view text);
/// What Spark's CAST accepts as a TIMESTAMP, but for a time without a date.
std::optional<DatetimeText> ParseSqlTimestamp(std::string_view text);
/// The spellings in files that have one reading: `2026/10/24`, `24.10.2026`, `Oct 24, 2026 8:30 PM`.
Parsed<DatetimeText> ParseFileDatetime(std::string_view text);

std::string DateToText(int64_t days);
std::string TimestampToText(int64_t local_micros);

}  // namespace lakeload
