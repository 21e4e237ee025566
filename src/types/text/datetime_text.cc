#include "types/text/datetime_text.h"

#include <span>

#include "base/format.h"
#include "types/text/text_cursor.h"
#include "types/text/zone_abbreviations.h"

namespace lakeload {
namespace {

void SkipSpaces(TextCursor& cursor) {
  while (cursor.Skip(' ') || cursor.SkipIgnoringCase("\u202F")) {
  }
}

// `2026`, `2026-10` or `2026-10-24`. Sets `complete` for the last.
bool ReadSqlDate(TextCursor& cursor, size_t most_year_digits, CivilDate& date, bool& complete) {
  const bool negative = cursor.Skip('-');
  if (!negative) cursor.Skip('+');
  if (!cursor.Number(4, most_year_digits, date.year)) return false;
  if (negative) date.year = -date.year;
  if (cursor.Skip('-')) {
    if (!cursor.Number(1, 2, date.month)) return false;
    complete = cursor.Skip('-');
    if (complete && !cursor.Number(1, 2, date.day)) return false;
  }
  return IsValid(date);
}

bool ReadZone(std::string_view name, DatetimeText& parsed) {
  if (name.empty()) return true;
  Result<TimeZone> zone = TimeZone::Named(name);
  if (!zone) return false;
  parsed.zone = *std::move(zone);
  return true;
}

// An English name or its first three letters. Returns its number, from 1.
std::optional<int> ReadName(TextCursor& cursor, std::span<const std::string_view> names) {
  TextCursor ahead = cursor;
  const std::string_view word = ahead.TakeWhile(IsAsciiLetter);
  for (size_t i = 0; i < names.size() && word.size() >= 3; ++i) {
    if (EqualsIgnoreCase(word, names[i].substr(0, word.size()))) {
      ahead.Skip('.');
      cursor = ahead;
      return static_cast<int>(i) + 1;
    }
  }
  return std::nullopt;
}

void SkipGap(TextCursor& cursor) {
  cursor.TakeWhile([](char c) { return c == ' ' || c == ',' || c == '-' || c == '/' || c == '.'; }, 2);
}

bool ReadYearFirst(TextCursor& cursor, CivilDate& date) {
  cursor.Number(4, 4, date.year);
  const char mark = cursor.Peek();
  if (IsDigit(mark)) return cursor.Number(2, 2, date.month) && cursor.Number(2, 2, date.day);
  if ((mark != '-' && mark != '/' && mark != '.') || !cursor.Skip(mark)) return false;
  if (const std::optional<int> month = ReadName(cursor, kMonthNames)) {
    date.month = *month;
  } else if (!cursor.Number(1, 2, date.month)) {
    return false;
  }
  return cursor.Skip(mark) && cursor.Number(1, 2, date.day);
}

Parsed<CivilDate> ReadFileDate(TextCursor& cursor) {
  constexpr std::unexpected kMalformed(Misfit::kMalformed);
  constexpr std::unexpected kAmbiguous(Misfit::kAmbiguousDate);
  CivilDate date;
  if (cursor.CountDigits() == 4 || cursor.CountDigits() == 8) {
    if (!ReadYearFirst(cursor, date)) return kMalformed;
    return date;
  }
  if (ReadName(cursor, kWeekdayNames)) SkipGap(cursor);
  std::optional<int> month = ReadName(cursor, kMonthNames);
  if (month) SkipGap(cursor);
  if (!cursor.Number(1, 2, date.day) || IsDigit(cursor.Peek())) return kMalformed;
  const char mark = cursor.Peek();
  SkipGap(cursor);
  if (!month) {
    month = ReadName(cursor, kMonthNames);
    if (!month && (!cursor.Number(1, 2, date.month) || cursor.Peek() != mark)) return kMalformed;
    if (!month && mark != '.') return mark == '/' || mark == '-' ? kAmbiguous : kMalformed;
    SkipGap(cursor);
  }
  date.month = month.value_or(date.month);
  if (cursor.CountDigits() == 2) return kAmbiguous;
  if (!cursor.Number(4, 4, date.year)) return kMalformed;
  return date;
}

// An offset says it all, so a name after it is passed over: `+0200 CEST`, `GMT+0200 (CEST)`, `+02:00[Europe/Paris]`.
bool ReadFileZone(std::string_view text, DatetimeText& parsed) {
  const size_t end = text.find_first_of(" ([");
  if (end == std::string_view::npos) return text.empty() || parsed.SetFileZone(text);
  const std::string_view offset = text.substr(0, end);
  const std::string_view name = Trim(text.substr(end));
  const bool is_name = (name.starts_with('(') && name.ends_with(')')) ||
                       (name.starts_with('[') && name.ends_with(']')) || name == "UTC" || name == "GMT" ||
                       FindZoneAbbreviation(name);
  return is_name && !offset.empty() && (offset == "Z" || IsDigit(offset.back())) && ReadZone(offset, parsed);
}

bool ReadFileTime(TextCursor& cursor, DatetimeText& parsed) {
  if (!cursor.Skip('T')) {
    cursor.Skip(',');
    if (!cursor.Skip(' ')) return false;
    SkipSpaces(cursor);
  }
  int hour = 0;
  int minute = 0;
  int second = 0;
  std::string_view fraction;
  const bool compact = cursor.CountDigits() == 6;
  if (!cursor.Number(1, 2, hour)) return false;
  // Oracle writes `10.00.00`. Without seconds that could be a decimal number of hours.
  const char mark = cursor.Peek() == '.' ? '.' : ':';
  if (!(compact || cursor.Skip(mark)) || !cursor.Number(2, 2, minute)) return false;
  if (mark == '.' && cursor.Peek() != '.') return false;
  if (compact || cursor.Skip(mark)) {
    if (!cursor.Number(2, 2, second)) return false;
    if (cursor.Skip('.') || cursor.Skip(',')) fraction = cursor.TakeWhile(IsDigit);
  }
  SkipSpaces(cursor);
  // A zone such as America/Chicago starts as AM does.
  if (const std::string_view rest = cursor.rest(); !rest.substr(0, rest.find(' ')).contains('/')) {
    const bool afternoon = cursor.SkipIgnoringCase("PM");
    if (afternoon || cursor.SkipIgnoringCase("AM")) {
      if (hour < 1 || hour > 12) return false;
      hour = (hour % 12) + (afternoon ? 12 : 0);
      SkipSpaces(cursor);
    }
  }
  return parsed.SetTime(hour, minute, second, fraction) && ReadFileZone(cursor.rest(), parsed);
}

}  // namespace

bool DatetimeText::SetTime(int hour, int minute, int second, std::string_view fraction) {
  constexpr size_t kMicroDigits = 6;
  int micros = 0;
  for (size_t i = 0; i < kMicroDigits; ++i) micros = (micros * 10) + (i < fraction.size() ? fraction[i] - '0' : 0);
  has_nanos = fraction.find_first_not_of('0', kMicroDigits) != std::string_view::npos;
  has_time = true;
  micros_of_day = (hour * kMicrosPerHour) + (minute * kMicrosPerMinute) + (second * kMicrosPerSecond) + micros;
  return hour < 24 && minute < 60 && second < 60;
}

bool DatetimeText::SetFileZone(std::string_view name) {
  zone_abbreviation = FindZoneAbbreviation(name).value_or("");
  return !zone_abbreviation.empty() || ReadZone(name, *this);
}

Parsed<int64_t> DatetimeText::To(TypeKind kind, const TimeZone& default_zone) const {
  constexpr int64_t kMostTimestampDays = (INT64_MAX / kMicrosPerDay) - 2;
  const int64_t days = ToDays(date);
  const int64_t most = kind == TypeKind::kDate ? INT32_MAX : kMostTimestampDays;
  if (days > most || days < -most) return std::unexpected(Misfit::kOutOfRange);
  if (kind == TypeKind::kDate) return days;
  const int64_t local = (days * kMicrosPerDay) + micros_of_day;
  if (kind == TypeKind::kTimestampNtz) return local;
  if (zone_abbreviation.empty()) return (zone ? *zone : default_zone).ToUtc(local);
  const std::optional<int64_t> offset = OffsetOfAbbreviation(zone_abbreviation, default_zone, local);
  if (!offset) return std::unexpected(Misfit::kAmbiguousZone);
  return local - *offset;
}

bool DatetimeText::Exceeds(TypeKind kind) const {
  return has_nanos || (kind == TypeKind::kDate && micros_of_day != 0) ||
         (kind != TypeKind::kTimestamp && ((zone && !zone->IsUtc()) || !zone_abbreviation.empty()));
}

std::optional<DatetimeText> ParseSqlDate(std::string_view text) {
  TextCursor cursor(text);
  DatetimeText parsed;
  bool complete = false;
  if (!ReadSqlDate(cursor, 7, parsed.date, complete)) return std::nullopt;
  if (!cursor.AtEnd() && !(complete && (cursor.Skip(' ') || cursor.Skip('T')))) return std::nullopt;
  return parsed;
}

std::optional<DatetimeText> ParseSqlTimestamp(std::string_view text) {
  TextCursor cursor(text);
  DatetimeText parsed;
  bool complete = false;
  if (!ReadSqlDate(cursor, 6, parsed.date, complete)) return std::nullopt;
  if (cursor.AtEnd()) return parsed;
  if (!complete || !(cursor.Skip(' ') || cursor.Skip('T'))) return std::nullopt;
  std::array<int, 3> clock{};
  size_t parts = 0;
  do {
    if (!cursor.Number(1, 2, clock.at(parts++))) return std::nullopt;
  } while (parts < clock.size() && cursor.Skip(':'));
  if (parts < clock.size() && !cursor.AtEnd()) return std::nullopt;
  const std::string_view fraction = cursor.Skip('.') ? cursor.TakeWhile(IsDigit) : std::string_view();
  if (!parsed.SetTime(clock[0], clock[1], clock[2], fraction) || !ReadZone(Trim(cursor.rest()), parsed))
    return std::nullopt;
  return parsed;
}

Parsed<DatetimeText> ParseFileDatetime(std::string_view text) {
  TextCursor cursor(text);
  const Parsed<CivilDate> date = ReadFileDate(cursor);
  if (!date) return std::unexpected(date.error());
  DatetimeText parsed{.date = *date};
  if (!IsValid(*date) || (!cursor.AtEnd() && !ReadFileTime(cursor, parsed))) return std::unexpected(Misfit::kMalformed);
  return parsed;
}

std::string DateToText(int64_t days) {
  const CivilDate date = ToCivil(days);
  const std::string_view plus = date.year > 9999 ? "+" : "";
  return Format("{}{:04}-{:02}-{:02}", date.year < 0 ? "-" : plus, std::abs(date.year), date.month, date.day);
}

std::string TimestampToText(int64_t local_micros) {
  const int64_t time = FloorMod(local_micros, kMicrosPerDay);
  std::string text =
      Format("{} {:02}:{:02}:{:02}.{:06}", DateToText(FloorDiv(local_micros, kMicrosPerDay)), time / kMicrosPerHour,
             time / kMicrosPerMinute % 60, time / kMicrosPerSecond % 60, time % kMicrosPerSecond);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace lakeload
