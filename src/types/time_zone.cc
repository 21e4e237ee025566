#include "types/time_zone.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>

#include "base/text.h"
#include "types/calendar.h"
#include "types/text/text_cursor.h"

namespace lakeload {
namespace {

// +h, +hh, +hhmm, +hhmmss, +h:mm or +hh:mm:ss.
std::optional<int32_t> ParseOffsetSeconds(std::string_view text) {
  TextCursor cursor(text);
  const bool negative = cursor.Skip('-');
  if (!negative && !cursor.Skip('+')) return std::nullopt;
  int hours = 0;
  int minutes = 0;
  int seconds = 0;
  if (!cursor.Number(1, 2, hours)) return std::nullopt;
  for (int* part : {&minutes, &seconds}) {
    if (!cursor.AtEnd() && !cursor.Number(cursor.Skip(':') ? 1 : 2, 2, *part)) return std::nullopt;
  }
  const int32_t total = (hours * 3600) + (minutes * 60) + seconds;
  if (!cursor.AtEnd() || minutes > 59 || seconds > 59 || total > 18 * 3600) return std::nullopt;
  return negative ? -total : total;
}

// Java's three-letter names.
const std::map<std::string_view, std::string_view> kShortNames = {{"ACT", "Australia/Darwin"},
                                                                  {"AET", "Australia/Sydney"},
                                                                  {"AGT", "America/Argentina/Buenos_Aires"},
                                                                  {"ART", "Africa/Cairo"},
                                                                  {"AST", "America/Anchorage"},
                                                                  {"BET", "America/Sao_Paulo"},
                                                                  {"BST", "Asia/Dhaka"},
                                                                  {"CAT", "Africa/Harare"},
                                                                  {"CNT", "America/St_Johns"},
                                                                  {"CST", "America/Chicago"},
                                                                  {"CTT", "Asia/Shanghai"},
                                                                  {"EAT", "Africa/Addis_Ababa"},
                                                                  {"ECT", "Europe/Paris"},
                                                                  {"IET", "America/Indiana/Indianapolis"},
                                                                  {"IST", "Asia/Kolkata"},
                                                                  {"JST", "Asia/Tokyo"},
                                                                  {"MIT", "Pacific/Apia"},
                                                                  {"NET", "Asia/Yerevan"},
                                                                  {"NST", "Pacific/Auckland"},
                                                                  {"PLT", "Asia/Karachi"},
                                                                  {"PNT", "America/Phoenix"},
                                                                  {"PRT", "America/Puerto_Rico"},
                                                                  {"PST", "America/Los_Angeles"},
                                                                  {"SST", "Pacific/Guadalcanal"},
                                                                  {"VST", "Asia/Ho_Chi_Minh"}};

// The calendar and each zone's last rule repeat after 400 years, and std::chrono ends with the year 32767.
std::chrono::seconds SecondsOf(int64_t micros) {
  constexpr int64_t kCycle = int64_t{146'097} * 86'400;
  const int64_t seconds = std::max(FloorDiv(micros, kMicrosPerSecond), -kCycle);
  return std::chrono::seconds(seconds < kCycle ? seconds : kCycle + (seconds % kCycle));
}

// Stops at the ends of the range.
int64_t Shifted(int64_t micros, int64_t seconds) {
  int64_t sum = 0;
  return __builtin_add_overflow(micros, seconds * kMicrosPerSecond, &sum) ? micros : sum;
}

// The library's search is slow and takes a lock, so each thread remembers the periods that it has met.
const std::chrono::sys_info& PeriodAt(const void* region, std::chrono::seconds utc) {
  thread_local std::map<std::pair<const void*, std::chrono::sys_seconds>, std::chrono::sys_info> by_end;
  const std::chrono::sys_seconds instant(utc);
  const auto known = by_end.upper_bound({region, instant});
  if (known != by_end.end() && known->first.first == region && known->second.begin <= instant) return known->second;
  const std::chrono::sys_info period = static_cast<const std::chrono::time_zone*>(region)->get_info(instant);
  return by_end.insert_or_assign({region, period.end}, period).first->second;
}

}  // namespace

Result<TimeZone> TimeZone::Named(std::string_view name) {
  TimeZone zone;
  zone.name_ = name;
  if (name == "Z") return zone;
  std::string_view offset = name;
  for (const std::string_view prefix : {"UTC", "GMT", "UT"}) {
    if (name == prefix) return zone;
    if (offset.starts_with(prefix)) offset.remove_prefix(prefix.size());
  }
  if (const std::optional<int32_t> seconds = ParseOffsetSeconds(offset)) {
    zone.offset_seconds_ = *seconds;
    return zone;
  }
  try {
    zone.region_ = std::chrono::locate_zone(kShortNames.contains(name) ? kShortNames.at(name) : name);
    return zone;
  } catch (const std::runtime_error&) {
    return Fail("INVALID_TIMEZONE",
                "{} is no time zone. Use a region such as 'Europe/Paris', or an offset such as '+02:00'.",
                Quoted(name));
  }
}

std::string TimeZone::Abbreviation(int64_t utc_micros) const {
  return region_ == nullptr ? name_ : PeriodAt(region_, SecondsOf(utc_micros)).abbrev;
}

int64_t TimeZone::ToLocal(int64_t utc_micros) const {
  if (region_ == nullptr) return Shifted(utc_micros, offset_seconds_);
  return Shifted(utc_micros, PeriodAt(region_, SecondsOf(utc_micros)).offset.count());
}

int64_t TimeZone::ToUtc(int64_t local_micros) const {
  if (region_ == nullptr) return Shifted(local_micros, -offset_seconds_);
  const std::chrono::seconds local = SecondsOf(local_micros);
  // In a gap and in an overlap alike, Java's answer comes from the offset before the change.
  const std::chrono::sys_info* period = &PeriodAt(region_, local - std::chrono::days(1));
  while (local - period->offset >= period->end.time_since_epoch()) {
    const std::chrono::seconds before = period->offset;
    period = &PeriodAt(region_, period->end.time_since_epoch());
    if (local - period->offset < period->begin.time_since_epoch()) return Shifted(local_micros, -before.count());
  }
  return Shifted(local_micros, -period->offset.count());
}

}  // namespace lakeload
