#include "sql/schedule.h"

#include <functional>
#include <set>

#include "base/text.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"
#include "types/time_zone.h"

namespace lakeload {
namespace {

constexpr std::string_view kBadCron = "INVALID_CRON_EXPRESSION";

struct CronField {
  std::string_view what;
  int least;
  int most;
  // Of the values from 1 on.
  std::string_view names;

  [[nodiscard]] Result<int> Number(std::string_view text) const {
    if (const int64_t number = ParseCount(text).value_or(-1); number >= least && number <= most)
      return static_cast<int>(number);
    if (const size_t at = names.find(text); text.size() == 3 && at % 4 == 0) return static_cast<int>(at / 4) + 1;
    return Fail(kBadCron, "{} is no {}, which runs from {} to {}.", Quoted(text), what, least, most);
  }

  // Lists of `*`, `a` and `a-b`, each with an optional `/step`. A range may wrap around.
  [[nodiscard]] Result<std::set<int>> Values(std::string_view text) const {
    std::set<int> values;
    const int count = most - least + 1;
    for (const std::string_view item : Split(text, ',')) {
      const size_t slash = item.find('/');
      const bool has_step = slash != std::string_view::npos;
      const std::string_view range = item.substr(0, slash);
      const size_t dash = range.find('-');
      const int step = has_step ? TRY(CronField{"step", 1, count}.Number(item.substr(slash + 1))) : 1;
      const int first = range == "*" ? least : TRY(Number(range.substr(0, dash)));
      int last = range == "*" || has_step ? most : first;
      if (dash != std::string_view::npos) last = TRY(Number(range.substr(dash + 1)));
      for (int i = 0; i <= FloorMod(last - first, count); i += step)
        values.insert(least + ((first - least + i) % count));
    }
    return values;
  }
};

constexpr CronField kSecond{"second", 0, 59};
constexpr CronField kMinute{"minute", 0, 59};
constexpr CronField kHour{"hour", 0, 23};
constexpr CronField kDay{"day of the month", 1, 31};
constexpr CronField kMonth{"month", 1, 12, "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"};
constexpr CronField kWeekday{"day of the week", 1, 7, "SUN MON TUE WED THU FRI SAT"};
constexpr CronField kYear{"year", 1970, 2199};
constexpr int kSunday = 1;
constexpr int kSaturday = 7;

using DayTest = std::function<bool(CivilDate)>;

int WeekdayOf(CivilDate date) { return ((Weekday(ToDays(date)) + 1) % 7) + 1; }
int LastDayOf(CivilDate date) { return DaysInMonth(date.year, date.month); }

// It never leaves the month.
int NearestWorkday(CivilDate date) {
  if (WeekdayOf(date) == kSaturday) return date.day == 1 ? 3 : date.day - 1;
  if (WeekdayOf(date) == kSunday) return date.day == LastDayOf(date) ? date.day - 2 : date.day + 1;
  return date.day;
}

// Also `L`, `L-3`, `15W` and `LW`.
Result<DayTest> ParseDaysOfMonth(std::string_view text) {
  const bool is_workday = text.ends_with('W');
  const bool from_end = text.starts_with('L');
  if (!is_workday && !from_end) {
    const std::set<int> days = TRY(kDay.Values(text));
    return [days](CivilDate date) { return days.contains(date.day); };
  }
  if (is_workday) text.remove_suffix(1);
  const int number = text == "L" ? 0 : TRY(kDay.Number(text.starts_with("L-") ? text.substr(2) : text));
  return [=](CivilDate date) {
    const CivilDate named{date.year, date.month, from_end ? LastDayOf(date) - number : number};
    return IsValid(named) && date.day == (is_workday ? NearestWorkday(named) : named.day);
  };
}

// Also `6L`, the last Friday, and `6#3`, the third.
Result<DayTest> ParseDaysOfWeek(std::string_view text) {
  if (text == "L") text = "SAT";
  const size_t mark = text.find('#');
  const bool is_last = text.ends_with('L');
  const int week = mark == std::string_view::npos ? 0 : TRY(CronField{"week", 1, 5}.Number(text.substr(mark + 1)));
  const std::set<int> days = TRY(kWeekday.Values(text.substr(0, is_last ? text.size() - 1 : mark)));
  return [=](CivilDate date) {
    return days.contains(WeekdayOf(date)) && (week == 0 || (date.day + 6) / 7 == week) &&
           (!is_last || date.day + 7 > LastDayOf(date));
  };
}

// Quartz's syntax.
struct Cron {
  // Since midnight, rising.
  std::vector<int64_t> times;
  std::set<int> months;
  std::set<int> years;
  DayTest is_day;
};

Result<Cron> ParseCron(std::string_view text) {
  const std::string upper = ToUpper(text);
  std::vector<std::string_view> fields = Split(upper, ' ');
  std::erase(fields, "");
  if (fields.size() == 6) fields.emplace_back("*");
  if (fields.size() != 7) {
    return Fail(kBadCron,
                "A cron expression has a second, minute, hour, day of the month, month, day of the week and perhaps a "
                "year. '0 30 2 * * ?' is each day at 02:30.");
  }
  const auto is_any = [](std::string_view field) { return field == "?" || field == "*"; };
  if (!is_any(fields[3]) && !is_any(fields[5]))
    return Fail(kBadCron, "Name days of the month or of the week, and write ? for the other.");
  Cron cron;
  const std::set<int> seconds = TRY(kSecond.Values(fields[0]));
  const std::set<int> minutes = TRY(kMinute.Values(fields[1]));
  for (const int hour : TRY(kHour.Values(fields[2]))) {
    for (const int minute : minutes) {
      for (const int second : seconds)
        cron.times.push_back((hour * kMicrosPerHour) + (minute * kMicrosPerMinute) + (second * kMicrosPerSecond));
    }
  }
  cron.months = TRY(kMonth.Values(fields[4]));
  cron.years = TRY(kYear.Values(fields[6]));
  cron.is_day =
      TRY(is_any(fields[5]) ? ParseDaysOfMonth(fields[3] == "?" ? "*" : fields[3]) : ParseDaysOfWeek(fields[5]));
  return cron;
}

}  // namespace

Result<std::optional<int64_t>> NextDue(const Schedule& schedule, int64_t after_micros) {
  if (schedule.kind == Schedule::Kind::kOnUpdate) return std::nullopt;
  if (schedule.kind == Schedule::Kind::kEvery) return after_micros + schedule.interval_micros;
  const Cron cron = TRY(ParseCron(schedule.cron));
  const TimeZone zone = TRY(TimeZone::Named(schedule.zone));
  // A time that the clocks skipped is due later than it reads, so the search starts a little early.
  const int64_t from = zone.ToLocal(after_micros - kMicrosPerHour) - kMicrosPerHour;
  for (int64_t day = FloorDiv(from, kMicrosPerDay); day <= ToDays({kYear.most, 12, 31}); ++day) {
    const CivilDate date = ToCivil(day);
    if (!cron.years.contains(date.year) || !cron.months.contains(date.month) || !cron.is_day(date)) continue;
    for (const int64_t time : cron.times) {
      const int64_t local = (day * kMicrosPerDay) + time;
      if (local > from && zone.ToUtc(local) > after_micros) return zone.ToUtc(local);
    }
  }
  return std::nullopt;
}

}  // namespace lakeload
