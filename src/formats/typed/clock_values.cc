#include "formats/typed/clock_values.h"

#include <arrow/array/data.h>
#include <arrow/type.h>

#include <array>

#include "base/format.h"
#include "types/text/number_text.h"

namespace lakeload {
namespace {

constexpr int kNanoDigits = 9;

bool IsDuration(const arrow::ArrayData& data) { return data.type->id() == arrow::Type::DURATION; }

arrow::TimeUnit::type UnitOf(const arrow::ArrayData& data) {
  return IsDuration(data) ? static_cast<const arrow::DurationType&>(*data.type).unit()
                          : static_cast<const arrow::TimeType&>(*data.type).unit();
}

}  // namespace

bool IsClockValue(const arrow::ArrayData& data) {
  return IsDuration(data) || data.type->id() == arrow::Type::TIME32 || data.type->id() == arrow::Type::TIME64;
}

DataType InferredClockType(const arrow::ArrayData& data) {
  return IsDuration(data) ? SecondsType() : TypeKind::kString;
}

DataType SecondsType() {
  constexpr int kLongDigits = 19;
  return DataType::Decimal(kLongDigits + kNanoDigits, kNanoDigits);
}

Int128 NanosecondsAt(const arrow::ArrayData& data, int64_t row) {
  const int64_t count =
      data.type->id() == arrow::Type::TIME32 ? data.GetValues<int32_t>(1)[row] : data.GetValues<int64_t>(1)[row];
  // Arrow numbers the units from seconds down.
  return count * kPowersOfTen.at(kNanoDigits - (3 * UnitOf(data)));
}

std::string ClockValueToText(const arrow::ArrayData& data, int64_t row) {
  const Int128 nanos = NanosecondsAt(data, row);
  std::string text;
  if (IsDuration(data)) {
    text = DecimalToText(nanos, kNanoDigits);
  } else {
    // MySQL's TIME may be negative or over a day, and some writers store it as it is.
    const Int128 size = nanos < 0 ? -nanos : nanos;
    const auto seconds = static_cast<int64_t>(size / kPowersOfTen[kNanoDigits]);
    text = Format("{}{:02}:{:02}:{:02}.{:09}", nanos < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60, seconds % 60,
                  static_cast<int64_t>(size % kPowersOfTen[kNanoDigits]));
  }
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::optional<DataType> CountType(const arrow::ArrayData& data) {
  if (UnitOf(data) == (IsDuration(data) ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO)) return TypeKind::kLong;
  if (!IsDuration(data) && UnitOf(data) == arrow::TimeUnit::MILLI) return TypeKind::kInt;
  return std::nullopt;
}

std::string DescribeClockValues(const arrow::ArrayData& data) {
  static constexpr std::array kPrefixes = {"", "milli", "micro", "nano"};
  return Format("{} in {}seconds", IsDuration(data) ? "durations" : "times of day", kPrefixes.at(UnitOf(data)));
}

}  // namespace lakeload
