#include "types/text/datetime_pattern.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "types/text/text_cursor.h"

namespace lakeload {
namespace {

using Token = DatetimePattern::Token;

// How often a letter may repeat. Zero for those that Spark refuses, such as the week-based ones.
size_t MostRepeats(char letter) {
  if (std::string_view("aF").contains(letter)) return 1;
  if (std::string_view("dHhKkmsV").contains(letter)) return 2;
  if (letter == 'D') return 3;
  if (std::string_view("GMLEQqzO").contains(letter)) return 4;
  if (std::string_view("XxZ").contains(letter)) return 5;
  if (letter == 'y') return 6;
  return letter == 'S' ? 9 : 0;
}

bool IsNumber(const Token& token) {
  return std::string_view("ydDHhKkmsSF").contains(token.letter) ||
         (std::string_view("MLQq").contains(token.letter) && token.count < 3);
}

struct Fields {
  CivilDate date;
  int day_of_year = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  std::string_view fraction;
  bool has_time = false;
  bool morning = false;
  bool afternoon = false;
  bool twelve_hours = false;
  std::string_view zone;
};

bool ReadName(TextCursor& cursor, std::span<const std::string_view> names, size_t count, int& number) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (cursor.SkipIgnoringCase(count == 4 ? names[i] : names[i].substr(0, 3))) {
      number = static_cast<int>(i) + 1;
      return true;
    }
  }
  return false;
}

bool ReadNumber(const Token& token, TextCursor& cursor, Fields& fields) {
  size_t most = token.letter == 'D' ? std::max<size_t>(token.count, 3) : token.count;
  if (token.count == 1 || (token.letter == 'y' && token.count == 3)) {
    const size_t digits = cursor.CountDigits();
    most = std::min<size_t>(digits - std::min(digits, token.reserved_digits), 7);
  }
  int value = 0;
  if (!cursor.Number(token.count, most, value)) return false;
  switch (token.letter) {
    case 'y': fields.date.year = token.count == 2 ? 2000 + value : value; return true;
    case 'M':
    case 'L': fields.date.month = value; return true;
    case 'd': fields.date.day = value; return true;
    case 'D': fields.day_of_year = value; return value >= 1;
    case 'm': fields.minute = value; break;
    case 's': fields.second = value; break;
    case 'H': fields.hour = value; break;
    case 'k': fields.hour = value % 24; break;
    case 'h':
    case 'K':
      fields.hour = value % 12;
      fields.twelve_hours = true;
      break;
    default: return true;
  }
  fields.has_time = true;
  return (token.letter != 'h' || (value >= 1 && value <= 12)) && (token.letter != 'K' || value < 12) &&
         (token.letter != 'k' || (value >= 1 && value <= 24));
}

bool ReadToken(const Token& token, TextCursor& cursor, Fields& fields) {
  int ignored = 0;
  switch (token.letter) {
    case '\'':
      return (token.literal.size() == 1 && cursor.Skip(token.literal[0])) || cursor.SkipIgnoringCase(token.literal);
    case 'S': fields.fraction = cursor.TakeWhile(IsDigit, token.count); return !fields.fraction.empty();
    case 'a':
      fields.afternoon = cursor.SkipIgnoringCase("PM");
      fields.morning = !fields.afternoon && cursor.SkipIgnoringCase("AM");
      return fields.afternoon || fields.morning;
    case 'E': return ReadName(cursor, kWeekdayNames, token.count, ignored);
    case 'G': return cursor.SkipIgnoringCase("AD");
    case 'X':
    case 'x':
    case 'Z':
    case 'z':
    case 'O':
    case 'V':
      fields.zone = cursor.TakeWhile(
          [](char c) { return IsAsciiLetter(c) || IsDigit(c) || std::string_view("+-:/_").contains(c); });
      return !fields.zone.empty();
    default: break;
  }
  if (IsNumber(token)) return ReadNumber(token, cursor, fields);
  return (token.letter == 'M' || token.letter == 'L') && ReadName(cursor, kMonthNames, token.count, fields.date.month);
}

// Reads up to the `]` that ends this section, and leaves `next` after it, whether or not the text matches.
bool ReadSection(std::span<const Token> tokens, size_t& next, TextCursor& cursor, Fields& fields) {
  bool matches = true;
  while (next < tokens.size()) {
    const Token& token = tokens[next++];
    if (token.letter == ']') break;
    if (token.letter == '[') {
      TextCursor optional_cursor = cursor;
      Fields optional_fields = fields;
      if (ReadSection(tokens, next, optional_cursor, optional_fields)) {
        cursor = optional_cursor;
        fields = optional_fields;
      }
    } else {
      matches = matches && ReadToken(token, cursor, fields);
    }
  }
  return matches;
}

// Leaves the name of the zone, if there is one, to the caller.
std::optional<DatetimeText> ReadAllButZone(std::span<const Token> tokens, std::string_view text,
                                           std::string_view& zone) {
  TextCursor cursor(text);
  Fields fields;
  size_t next = 0;
  if (!ReadSection(tokens, next, cursor, fields) || !cursor.AtEnd() || !IsValid(fields.date)) return std::nullopt;
  DatetimeText parsed{.date = fields.date};
  if (fields.day_of_year > 0) {
    parsed.date = ToCivil(ToDays({fields.date.year, 1, 1}) + fields.day_of_year - 1);
    if (parsed.date.year != fields.date.year) return std::nullopt;
  }
  if (fields.afternoon && fields.twelve_hours) fields.hour += 12;
  if (fields.afternoon ? fields.hour < 12 : fields.morning && fields.hour >= 12) return std::nullopt;
  if ((fields.has_time || !fields.fraction.empty()) &&
      !parsed.SetTime(fields.hour, fields.minute, fields.second, fields.fraction)) {
    return std::nullopt;
  }
  zone = fields.zone;
  return parsed;
}

std::string PrintOffset(const Token& token, int64_t offset_minutes) {
  const char sign = offset_minutes < 0 ? '-' : '+';
  const int64_t hours = std::abs(offset_minutes) / 60;
  const int64_t minutes = std::abs(offset_minutes) % 60;
  if (token.letter == 'O' || (token.letter == 'Z' && token.count == 4)) {
    if (offset_minutes == 0) return "GMT";
    if (token.count == 4) return Format("GMT{}{:02}:{:02}", sign, hours, minutes);
    return minutes == 0 ? Format("GMT{}{}", sign, hours) : Format("GMT{}{}:{:02}", sign, hours, minutes);
  }
  if (offset_minutes == 0 && (token.letter == 'X' || (token.letter == 'Z' && token.count == 5))) return "Z";
  if (token.letter != 'Z' && token.count == 1 && minutes == 0) return Format("{}{:02}", sign, hours);
  const bool colon = token.count == 5 || (token.letter != 'Z' && token.count == 3);
  return Format("{}{:02}{}{:02}", sign, hours, colon ? ":" : "", minutes);
}

int64_t NumberOf(const Token& token, int64_t days, CivilDate date, int64_t time) {
  const int64_t hour = time / kMicrosPerHour;
  switch (token.letter) {
    case 'y': return token.count == 2 ? FloorMod(date.year, 100) : date.year;
    case 'M':
    case 'L': return date.month;
    case 'd': return date.day;
    case 'D': return days - ToDays({date.year, 1, 1}) + 1;
    case 'F': return ((date.day - 1) % 7) + 1;
    case 'H': return hour;
    case 'k': return hour == 0 ? 24 : hour;
    case 'K': return hour % 12;
    case 'h': return ((hour + 11) % 12) + 1;
    case 'm': return time / kMicrosPerMinute % 60;
    case 's': return time / kMicrosPerSecond % 60;
    case 'S': return time % kMicrosPerSecond * 1000 / static_cast<int64_t>(kPowersOfTen.at(9 - token.count));
    default: return (date.month + 2) / 3;
  }
}

}  // namespace

Result<DatetimePattern> DatetimePattern::Compile(std::string_view pattern) {
  constexpr int kDeepestSection = 16;
  const auto invalid = [&](std::string_view why) {
    return Fail({"INVALID_DATETIME_PATTERN", ErrorKind::kMisuse},
                "The pattern {} {}. An example of a pattern is 'dd/MM/yyyy HH:mm:ss'.", Quoted(pattern), why);
  };
  DatetimePattern compiled;
  compiled.text_ = pattern;
  int depth = 0;
  for (TextCursor cursor(pattern); !cursor.AtEnd();) {
    const char first = cursor.Peek();
    Token token;
    if (IsAsciiLetter(first)) {
      token = {.letter = first, .count = cursor.TakeWhile([&](char c) { return c == first; }).size()};
      if (std::string_view("YWwuec").contains(first)) {
        return Fail({"INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION", ErrorKind::kMisuse},
                    "The pattern {} has '{}', which counts in weeks. Use y for the year and E for the day of the week.",
                    Quoted(pattern), first);
      }
      if (token.count > MostRepeats(first)) return invalid(Format("cannot hold '{}'", std::string(token.count, first)));
    } else if (cursor.Skip('[') || cursor.Skip(']')) {
      token.letter = first;
      depth += first == '[' ? 1 : -1;
      if (depth < 0 || depth > kDeepestSection) return invalid("has brackets that do not match");
    } else if (cursor.Skip('\'')) {
      do {
        token.literal += cursor.TakeWhile([](char c) { return c != '\''; });
        if (!cursor.Skip('\'')) return invalid("has a quote that is not closed");
        if (cursor.Peek() == '\'' || token.literal.empty()) token.literal += '\'';
      } while (cursor.Skip('\''));
    } else {
      token.literal =
          cursor.TakeWhile([](char c) { return !IsAsciiLetter(c) && !std::string_view("[]'").contains(c); });
    }
    compiled.tokens_.push_back(std::move(token));
  }
  size_t reserved = 0;
  for (Token& token : compiled.tokens_ | std::views::reverse) {
    token.reserved_digits = reserved;
    reserved = IsNumber(token) ? reserved + token.count : 0;
  }
  return compiled;
}

std::optional<DatetimeText> DatetimePattern::Parse(std::string_view text) const {
  std::string_view zone;
  std::optional<DatetimeText> parsed = ReadAllButZone(tokens_, text, zone);
  if (parsed && !zone.empty() && !parsed->SetFileZone(zone)) return std::nullopt;
  return parsed;
}

std::optional<DatetimeText> DatetimePattern::ParseAsSpark(std::string_view text) const {
  std::string_view name;
  std::optional<DatetimeText> parsed = ReadAllButZone(tokens_, text, name);
  if (!parsed || name.empty()) return parsed;
  Result<TimeZone> zone = TimeZone::Named(name);
  if (!zone) return std::nullopt;
  parsed->zone = *std::move(zone);
  return parsed;
}

std::string DatetimePattern::Print(int64_t utc_micros, const TimeZone& zone) const {
  static constexpr std::array kQuarters = {"1st", "2nd", "3rd", "4th"};
  const int64_t local = zone.ToLocal(utc_micros);
  const int64_t days = FloorDiv(local, kMicrosPerDay);
  const int64_t time = FloorMod(local, kMicrosPerDay);
  const CivilDate date = ToCivil(days);
  std::string text;
  for (const Token& token : tokens_) {
    const size_t name_size = token.count == 4 ? std::string_view::npos : 3;
    if (IsNumber(token)) {
      text += Format("{:0{}}", NumberOf(token, days, date, time), token.count);
      continue;
    }
    switch (token.letter) {
      case '\'':
      case '[':
      case ']': text += token.literal; break;
      case 'M':
      case 'L': text += kMonthNames.at(date.month - 1).substr(0, name_size); break;
      case 'E': text += kWeekdayNames.at(Weekday(days)).substr(0, name_size); break;
      case 'Q':
      case 'q':
        text += token.count == 3 ? Format("Q{}", (date.month + 2) / 3)
                                 : Format("{} quarter", kQuarters.at((date.month - 1) / 3));
        break;
      case 'a': text += time < 12 * kMicrosPerHour ? "AM" : "PM"; break;
      case 'G': text += date.year > 0 ? "AD" : "BC"; break;
      case 'V': text += zone.name(); break;
      case 'z': text += token.count == 4 ? zone.name() : zone.Abbreviation(utc_micros); break;
      default: text += PrintOffset(token, (local - utc_micros) / kMicrosPerMinute);
    }
  }
  return text;
}

Status CheckFilePattern(const DatetimePattern& pattern) {
  const auto count = [&](std::string_view letters) {
    return std::ranges::count_if(pattern.tokens(), [&](const Token& token) { return letters.contains(token.letter); });
  };
  const auto refuse = [&](std::string_view what) {
    return Fail("INVALID_OPTIONS.INVALID_VALUE", "The pattern {} has {}.", Quoted(pattern.text()), what);
  };
  const bool has_hour = count("HhkK") > 0;
  const bool has_month = count("ML") > 0;
  if (count("m") > 0 && !has_hour) return refuse("minutes (mm) and no hour. For months, write MM");
  if (count("m") > 1 && count("d") > 0 && !has_month)
    return refuse("minutes (mm) twice and no month. For months, write MM");
  if (count("M") > 1 && has_hour && count("m") == 0)
    return refuse("months (MM) twice and no minutes. For minutes, write mm");
  if (count("D") > 0 && has_month && count("d") == 0)
    return refuse("a month and the day of the year (DD). For the day of the month, write dd");
  if (count("hK") > 0 && count("a") == 0)
    return refuse("the hour of a 12-hour clock (hh) and no AM or PM (a). For a 24-hour clock, write HH");
  if (count("S") > 0 && count("m") > 0 && count("s") == 0)
    return refuse("fractions of a second (SS) and no seconds. For seconds, write ss");
  return {};
}

}  // namespace lakeload
