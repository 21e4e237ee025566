
#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "plan/functions/arithmetic.h"
#include "types/cast.h"
#include "types/text/datetime_pattern.h"

namespace lakeload {
namespace {

using enum TypeKind;

constexpr std::string_view kUsualPattern = "yyyy-MM-dd HH:mm:ss";

enum class Unit : uint8_t { kMicrosecond, kMillisecond, kSecond, kMinute, kHour, kDay, kWeek, kMonth, kQuarter, kYear };

// In microseconds up to a week, and in months from there.
int64_t SizeOf(Unit unit) {
  static constexpr auto kSizes = std::to_array<int64_t>(
      {1, 1000, kMicrosPerSecond, kMicrosPerMinute, kMicrosPerHour, kMicrosPerDay, 7 * kMicrosPerDay, 1, 3, 12});
  return kSizes.at(std::to_underlying(unit));
}

std::optional<Unit> UnitNamed(std::string_view name) {
  using enum Unit;
  static const std::map<std::string, Unit> kUnits = {{"microsecond", kMicrosecond},
                                                     {"millisecond", kMillisecond},
                                                     {"second", kSecond},
                                                     {"minute", kMinute},
                                                     {"hour", kHour},
                                                     {"day", kDay},
                                                     {"dd", kDay},
                                                     {"dayofyear", kDay},
                                                     {"week", kWeek},
                                                     {"month", kMonth},
                                                     {"mon", kMonth},
                                                     {"mm", kMonth},
                                                     {"quarter", kQuarter},
                                                     {"year", kYear},
                                                     {"yyyy", kYear},
                                                     {"yy", kYear}};
  const auto found = kUnits.find(ToLower(name));
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

Result<Unit> UnitArgument(In row) {
  if (const std::optional<Unit> unit = UnitNamed(row.Text(0))) return *unit;
  return Fail("INVALID_PARAMETER_VALUE.DATETIME_UNIT", "{} is no unit such as DAY or HOUR.", Quoted(row.Text(0)));
}

int64_t WallClock(In row, size_t index) { return ZoneOf(row, index).ToLocal(row.Int(index)); }
int64_t TimeOfDay(In row) { return FloorMod(WallClock(row, 0), kMicrosPerDay); }
int64_t DayOfYear(int64_t days) { return days - ToDays({ToCivil(days).year, 1, 1}) + 1; }
// An ISO week belongs to the year of its Thursday.
int64_t ThursdayOf(int64_t days) { return days - Weekday(days) + 3; }

int64_t TruncateDays(int64_t days, Unit unit) {
  if (unit < Unit::kMonth) return unit == Unit::kWeek ? days - Weekday(days) : days;
  const CivilDate date = ToCivil(days);
  return ToDays({date.year, date.month - ((date.month - 1) % static_cast<int>(SizeOf(unit))), 1});
}

Value TruncateDate(In row) {
  const std::optional<Unit> unit = UnitNamed(row.Text(1));
  return unit >= Unit::kWeek ? TruncateDays(row.Int(0), *unit) : Value();
}

Value TruncateTimestamp(In row) {
  const std::optional<Unit> unit = UnitNamed(row.Text(0));
  const int64_t local = WallClock(row, 1);
  if (!unit) return {};
  if (unit < Unit::kDay) return row.Int(1) - FloorMod(local, SizeOf(*unit));
  return row.zone().ToUtc(TruncateDays(FloorDiv(local, kMicrosPerDay), *unit) * kMicrosPerDay);
}

Result<TypedExpr> BindExtract(Call& call) {
  // The function for each field, and the field's other names.
  static constexpr auto kFields = std::to_array<std::string_view>(
      {"year y years yr yrs", "quarter qtr", "month mon mons months", "weekofyear week w weeks", "day d days",
       "dayofweek dow", "weekday dayofweek_iso dow_iso", "dayofyear doy", "hour h hours hr hrs",
       "minute m min mins minutes", "second s sec seconds secs", "yearofweek"});
  const std::string given = call.args[0].value.is_null() ? "" : ToLower(call.args[0].value.text());
  const auto* names = std::ranges::find_if(
      kFields, [&](std::string_view list) { return std::ranges::contains(Split(list, ' '), given); });
  const std::string field(names == kFields.end() ? "" : Split(*names, ' ')[0]);
  const DataType source = call.args[1].type;
  call.args.erase(call.args.begin());
  const std::optional<Unit> unit = UnitNamed(field);
  const bool fits_interval = source.Is(kYearMonthInterval) ? field == "year" || field == "month"
                                                           : unit <= Unit::kDay && unit && field != "dayofyear";
  if (field.empty() || (source.IsInterval() && !fits_interval))
    return Fail("INVALID_EXTRACT_FIELD", "{} has no field {}.", source.ToSql(), Quoted(given));
  if (field == "second") {
    if (!source.IsInterval()) TRY(Coerce(call, 0, "moment"));
    return Computed(call, DataType::Decimal(8, 6),
                    [=](In row) { return (source.IsInterval() ? row.Int(0) : TimeOfDay(row)) % kMicrosPerMinute; });
  }
  if (source.IsInterval()) {
    const int64_t limit = field == "month" ? 12 : field == "hour" ? 24 : field == "minute" ? 60 : INT64_MAX;
    return Computed(call, limit == INT64_MAX ? kInt : kByte,
                    [=](In row) { return row.Int(0) / SizeOf(*unit) % limit; });
  }
  if (field != "weekday" && field != "yearofweek") return Apply(call, field, std::move(call.args));
  TRY(Coerce(call, 0, "date"));
  return Computed(call, kInt, [is_day = field == "weekday"](In row) {
    return is_day ? Weekday(row.Int(0)) + 1 : ToCivil(ThursdayOf(row.Int(0))).year;
  });
}

Result<Int128> AddUnits(In row) {
  const Unit unit = TRY(UnitArgument(row));
  const Int128 amount = Int128{row.Int(1)} * SizeOf(unit);
  const Int128 steps = unit >= Unit::kMonth ? amount : unit >= Unit::kDay ? amount / kMicrosPerDay : 0;
  const auto count = static_cast<int64_t>(std::clamp<Int128>(steps, INT32_MIN, INT32_MAX));
  const Result<Int128> moved = AddToMoment(row.Int(2), ZoneOf(row, 2), unit >= Unit::kMonth ? count : 0,
                                           unit < Unit::kMonth ? count : 0, unit < Unit::kDay ? amount : 0);
  if (moved) return moved;
  return Fail("DATETIME_OVERFLOW", "Adding {} of the unit {} leaves the range of TIMESTAMP.", row.Int(1), row.Text(0));
}

Result<Int128> CountUnits(In row) {
  const Unit unit = TRY(UnitArgument(row));
  const int64_t start = WallClock(row, 1);
  const int64_t end = WallClock(row, 2);
  if (unit < Unit::kMonth) return Checked((Int128{end} - start) / SizeOf(unit), kLong);
  // As if every month had 32 days, so that a month is whole once its day and time come round.
  const auto position = [](int64_t local) {
    const CivilDate date = ToCivil(FloorDiv(local, kMicrosPerDay));
    return (((((Int128{date.year} * 12) + date.month) * 32) + date.day) * kMicrosPerDay) +
           FloorMod(local, kMicrosPerDay);
  };
  return (position(end) - position(start)) / (32 * kMicrosPerDay) / SizeOf(unit);
}

Result<TypedExpr> BindAddUnits(Call& call) { return Computed(call, call.args[2].type, AddUnits); }

Result<TypedExpr> BindDateAdd(Call& call) {
  if (call.args.size() == 3 && call.name != "date_sub") return Apply(call, "timestampadd", std::move(call.args));
  TRY(Coerce(call, 0, "date"));
  if (!call.args[1].type.IsIntegral() || call.args[1].type.Is(kLong)) {
    if (call.args[1].type.IsNumeric()) return WrongType(call, 1, "INT");
    TRY(Coerce(call, 1, "int"));
  }
  return Apply(call, call.name == "date_sub" ? "-" : "+", std::move(call.args));
}

Result<TypedExpr> BindDateDiff(Call& call) {
  if (call.args.size() == 3) return Apply(call, "timestampdiff", std::move(call.args));
  for (size_t i = 0; i < 2; ++i) TRY(Coerce(call, i, "date"));
  return Computed(call, kInt, [](In row) { return row.Int(0) - row.Int(1); });
}

double MonthsBetween(In row) {
  constexpr double kSecondsPerMonth = 31 * 86'400;
  const auto split = [&](size_t index) { return ToCivil(FloorDiv(WallClock(row, index), kMicrosPerDay)); };
  const auto seconds = [&](size_t index) {
    return (split(index).day * 86'400) + (FloorMod(WallClock(row, index), kMicrosPerDay) / kMicrosPerSecond);
  };
  const auto is_last = [](CivilDate date) { return date.day == DaysInMonth(date.year, date.month); };
  const CivilDate end = split(0);
  const CivilDate start = split(1);
  const double months = ((end.year - start.year) * 12.0) + end.month - start.month;
  if (end.day == start.day || (is_last(end) && is_last(start))) return months;
  const double exact = months + (static_cast<double>(seconds(0) - seconds(1)) / kSecondsPerMonth);
  return row.size() == 3 && !row.Bool(2) ? exact : std::floor((exact * 1e8) + 0.5) / 1e8;
}

Result<int64_t> NextDay(In row) {
  const std::string_view given = row.Text(1);
  for (int day = 0; day < 7; ++day) {
    const std::string_view name = kWeekdayNames.at(day);
    if (EqualsIgnoreCase(given, given.size() == 2 || given.size() == 3 ? name.substr(0, given.size()) : name))
      return row.Int(0) + 1 + FloorMod(day - Weekday(row.Int(0) + 1), 7);
  }
  return Fail("ILLEGAL_DAY_OF_WEEK", "{} is no day of the week such as 'Mon'.", Quoted(given));
}

Result<int64_t> ParseMoment(In row) {
  const DatetimePattern& pattern = *TRY(Compiled(row.TextOr(1, kUsualPattern), DatetimePattern::Compile));
  if (const std::optional<DatetimeText> parsed = pattern.ParseAsSpark(row.Text(0))) {
    if (const Parsed<int64_t> micros = parsed->To(row.result().kind(), row.zone())) return *micros;
  }
  return Fail("CANNOT_PARSE_TIMESTAMP",
              "{} does not fit the pattern {}. Use try_to_timestamp or try_to_date to get NULL instead.",
              Quoted(row.Text(0)), Quoted(pattern.text()));
}

Result<TypedExpr> BindParse(Call& call) {
  const bool counts_seconds = call.name.ends_with("unix_timestamp");
  const TypeKind type = call.name.ends_with("to_date") ? kDate
                        : call.name.ends_with("_ntz")  ? kTimestampNtz
                                                       : kTimestamp;
  if (call.args.empty()) return Constant(FloorDiv(call.session.now_micros, kMicrosPerSecond), kLong);
  const bool has_pattern = call.args.size() == 2 || counts_seconds;
  TypedExpr moment = call.args[0];
  if (!moment.type.IsDatetime() && (has_pattern || type != kTimestamp)) {
    TRY(Coerce(call, 0, "string"));
    moment = has_pattern ? Computed(call, type == kDate ? kTimestamp : type, ParseMoment) : call.args[0];
  }
  moment = TRY(Cast(std::move(moment), type, call.session.zone, call.name.starts_with("try_")));
  return counts_seconds ? Cast(std::move(moment), kLong, call.session.zone) : moment;
}

Result<std::string> Print(int64_t micros, std::string_view pattern, const TimeZone& zone) {
  return TRY(Compiled(pattern, DatetimePattern::Compile))->Print(micros, zone);
}

Result<std::string> PrintSeconds(In row) {
  const auto micros = static_cast<int64_t>(TRY(Checked(row.Unscaled(0) * kMicrosPerSecond, kLong)));
  return Print(micros, row.TextOr(1, kUsualPattern), row.zone());
}

Result<TimeZone> ZoneArgument(In row, size_t index) { return *TRY(Compiled(row.Text(index), TimeZone::Named)); }

Result<int64_t> ConvertZone(In row) {
  const TimeZone from = row.size() == 3 ? TRY(ZoneArgument(row, 0)) : row.zone();
  return TRY(ZoneArgument(row, row.size() - 2)).ToLocal(from.ToUtc(row.Int(row.size() - 1)));
}

Result<TypedExpr> BindConvertZone(Call& call) {
  for (size_t i = 1; i < call.args.size(); ++i)
    TRY(Coerce(call, i, i + 1 < call.args.size() ? "string" : "timestamp_ntz"));
  return Computed(call, kTimestampNtz, ConvertZone);
}

Result<int64_t> MakeDate(In row) {
  constexpr int64_t kMostYears = 5'000'000;
  const CivilDate date{static_cast<int>(row.Int(0)), static_cast<int>(row.Int(1)), static_cast<int>(row.Int(2))};
  if (IsValid(date) && std::abs(row.Int(0)) < kMostYears) return ToDays(date);
  return Fail("DATETIME_FIELD_OUT_OF_BOUNDS", "There is no day {} in month {} of {}.", date.day, date.month, date.year);
}

Result<int64_t> MakeTimestamp(In row) {
  const Int128 second = row.Unscaled(5);
  const int64_t days = TRY(MakeDate(row));
  if (row.Int(3) < 0 || row.Int(3) > 23 || row.Int(4) < 0 || row.Int(4) > 59 || second < 0 || second > kMicrosPerMinute)
    return Fail("DATETIME_FIELD_OUT_OF_BOUNDS", "No clock shows {}:{}:{}.", row.Int(3), row.Int(4),
                DecimalToText(second, 6));
  const Int128 local =
      (Int128{days} * kMicrosPerDay) + (row.Int(3) * kMicrosPerHour) + (row.Int(4) * kMicrosPerMinute) + second;
  const TimeZone zone = row.size() == 7               ? TRY(ZoneArgument(row, 6))
                        : row.result().Is(kTimestamp) ? row.zone()
                                                      : TimeZone();
  return zone.ToUtc(static_cast<int64_t>(TRY(Checked(local, kLong))));
}

Result<TypedExpr> BindMakeInterval(Call& call) {
  return Computed(call, call.name == "make_ym_interval" ? kYearMonthInterval : kDayTimeInterval, [](In row) {
    static constexpr auto kMicros = std::to_array<int64_t>({kMicrosPerDay, kMicrosPerHour, kMicrosPerMinute, 1});
    Int128 total = 0;
    for (size_t i = 0; i < row.size(); ++i)
      total += row.Unscaled(i) * (row.result().Is(kDayTimeInterval) ? kMicros.at(i) : i == 0 ? 12 : 1);
    return Checked(total, row.result());
  });
}

// Of months or of days, whichever the arguments that are not the constant 0 are about.
Result<TypedExpr> BindMakeEitherInterval(Call& call) {
  const auto is_used = [&](size_t i) {
    if (i >= call.args.size()) return false;
    const TypedExpr& arg = call.args[i];
    return !arg.IsConstant() || arg.value != (arg.type.Is(kDecimal) ? Value(Int128{0}) : Value(0));
  };
  const bool has_time = is_used(4) || is_used(5) || is_used(6);
  if (is_used(0) || is_used(1)) {
    if (is_used(2) || is_used(3) || has_time) {
      return Fail("UNSUPPORTED_FEATURE",
                  "No interval has both months and days. Add it to a time directly: time + make_interval(...).");
    }
    call.args.resize(std::min<size_t>(call.args.size(), 2));
    return Apply(call, "make_ym_interval", std::move(call.args));
  }
  // A DATE stays one when whole days are added.
  const DataType type = has_time ? kDayTimeInterval : DataType::Interval(IntervalField::kDay, IntervalField::kDay);
  return Computed(call, type, [](In row) {
    static constexpr auto kMicros =
        std::to_array<int64_t>({0, 0, 7 * kMicrosPerDay, kMicrosPerDay, kMicrosPerHour, kMicrosPerMinute, 1});
    Int128 total = 0;
    for (size_t i = 0; i < row.size(); ++i) total += row.Unscaled(i) * kMicros.at(i);
    return Checked(total, row.result());
  });
}

Result<TypedExpr> BindCurrent(Call& call) {
  const SessionFacts& session = call.session;
  if (call.name == "current_timezone") return Constant(session.zone.name(), kString);
  if (call.name == "current_catalog") return Constant(session.catalog, kString);
  if (call.name == "current_schema" || call.name == "current_database") return Constant(session.schema, kString);
  const TypeKind type = call.name == "localtimestamp"                           ? kTimestampNtz
                        : call.name == "current_date" || call.name == "curdate" ? kDate
                                                                                : kTimestamp;
  return Cast(Constant(session.now_micros, kTimestamp), type, session.zone);
}

constexpr auto kFunctions = std::to_array<Function>({
    {"current_date curdate current_timestamp now getdate localtimestamp current_timezone current_catalog "
     "current_schema current_database",
     "", BindCurrent},
    {"year", "date -> int", [](In row) { return ToCivil(row.Int(0)).year; }},
    {"quarter", "date -> int", [](In row) { return (ToCivil(row.Int(0)).month + 2) / 3; }},
    {"month", "date -> int", [](In row) { return ToCivil(row.Int(0)).month; }},
    {"day dayofmonth", "date -> int", [](In row) { return ToCivil(row.Int(0)).day; }},
    {"dayofweek", "date -> int", [](In row) { return Weekday(row.Int(0) + 1) + 1; }},
    {"weekday", "date -> int", [](In row) { return Weekday(row.Int(0)); }},
    {"dayofyear", "date -> int", [](In row) { return DayOfYear(row.Int(0)); }},
    {"weekofyear", "date -> int", [](In row) { return (DayOfYear(ThursdayOf(row.Int(0))) + 6) / 7; }},
    {"dayname", "date -> string", [](In row) { return kWeekdayNames.at(Weekday(row.Int(0))).substr(0, 3); }},
    {"monthname", "date -> string", [](In row) { return kMonthNames.at(ToCivil(row.Int(0)).month - 1).substr(0, 3); }},
    {"hour", "moment -> int", [](In row) { return TimeOfDay(row) / kMicrosPerHour; }},
    {"minute", "moment -> int", [](In row) { return TimeOfDay(row) / kMicrosPerMinute % 60; }},
    {"second", "moment -> int", [](In row) { return TimeOfDay(row) / kMicrosPerSecond % 60; }},
    {"extract date_part datepart", "constant any", BindExtract},
    {"date_add dateadd", "any any any?", BindDateAdd},
    {"date_sub", "any any", BindDateAdd},
    {"datediff date_diff", "any any any?", BindDateDiff},
    {"timestampadd", "constant bigint moment", BindAddUnits},
    {"timestampdiff timediff", "constant timestamp timestamp -> bigint", Each<CountUnits>()},
    {"add_months", "date int -> date", [](In row) { return Checked(AddMonths(row.Int(0), row.Int(1)), kDate); }},
    {"months_between", "timestamp timestamp boolean? -> double", Each<MonthsBetween>()},
    {"last_day", "date -> date", [](In row) { return AddMonths(TruncateDays(row.Int(0), Unit::kMonth), 1) - 1; }},
    {"next_day", "date string -> date", Each<NextDay>()},
    {"trunc", "date string -> date", Each<TruncateDate>()},
    {"date_trunc", "string timestamp -> timestamp", Each<TruncateTimestamp>()},
    {"to_date try_to_date to_timestamp try_to_timestamp to_timestamp_ltz to_timestamp_ntz to_unix_timestamp",
     "any string?", BindParse},
    {"unix_timestamp", "any? string?", BindParse},
    {"date_format", "moment string -> string", [](In row) { return Print(row.Int(0), row.Text(1), ZoneOf(row, 0)); }},
    {"from_unixtime", "bigint string? -> string", Each<PrintSeconds>()},
    {"from_utc_timestamp", "timestamp string -> timestamp",
     [](In row) -> Result<int64_t> { return TRY(ZoneArgument(row, 1)).ToLocal(row.Int(0)); }},
    {"to_utc_timestamp", "timestamp string -> timestamp",
     [](In row) -> Result<int64_t> { return TRY(ZoneArgument(row, 1)).ToUtc(row.Int(0)); }},
    {"convert_timezone", "string any any?", BindConvertZone},
    {"make_date", "int int int -> date", Each<MakeDate>()},
    {"make_timestamp make_timestamp_ltz try_make_timestamp try_make_timestamp_ltz",
     "int int int int int decimal(16,6) string? -> timestamp", Each<MakeTimestamp>()},
    {"make_timestamp_ntz try_make_timestamp_ntz", "int int int int int decimal(16,6) -> timestamp_ntz",
     Each<MakeTimestamp>()},
    {"make_dt_interval", "int? int? int? decimal(18,6)?", BindMakeInterval},
    {"make_interval", "int? int? int? int? int? int? decimal(18,6)?", BindMakeEitherInterval},
    {"make_ym_interval", "int? int?", BindMakeInterval},
    {"timestamp_seconds", "numeric -> timestamp", [](In row) { return CastValue(row[0], row.type(0), kTimestamp); }},
    {"timestamp_millis", "integral -> timestamp", [](In row) { return Checked(row.Unscaled(0) * 1000, kLong); }},
    {"timestamp_micros", "integral -> timestamp", [](In row) { return row.Int(0); }},
    {"unix_seconds", "timestamp -> bigint", [](In row) { return FloorDiv(row.Int(0), kMicrosPerSecond); }},
    {"unix_millis", "timestamp -> bigint", [](In row) { return FloorDiv(row.Int(0), 1000); }},
    {"unix_micros", "timestamp -> bigint", [](In row) { return row.Int(0); }},
    {"unix_date", "date -> int", [](In row) { return row.Int(0); }},
    {"date_from_unix_date", "int -> date", [](In row) { return row.Int(0); }},
});

}  // namespace

Functions DatetimeFunctions() { return kFunctions; }

}  // namespace lakeload
