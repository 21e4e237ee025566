#include "sources/log/mysql/values.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "sources/log/mysql/numbers.h"
#include "types/calendar.h"
#include "types/text/number_text.h"

namespace lakeload::binlog {
namespace {

constexpr unsigned kSecondAt = 24;
constexpr unsigned kMinuteAt = 30;
constexpr unsigned kHourAt = 36;
constexpr unsigned kDayAt = 41;
constexpr unsigned kMonthAt = 46;
constexpr unsigned kSignAt = 63;
constexpr uint64_t kMonthsWithZero = 13;

uint64_t BitsOf(uint64_t time, unsigned from, unsigned to) { return (time & ((uint64_t{1} << to) - 1)) >> from; }

uint64_t PackDate(uint64_t year, uint64_t month, uint64_t day) {
  return (((year * kMonthsWithZero) + month) << kMonthAt) | (day << kDayAt);
}

// A fraction has two digits in each byte.
size_t FractionBytes(int digits) { return (digits + 1) / 2; }
uint64_t MicrosOf(uint64_t fraction, int digits) {
  return fraction * static_cast<uint64_t>(kPowersOfTen.at(6 - (2 * FractionBytes(digits))));
}
uint64_t TakeMicros(ByteCursor& bytes, int digits) { return MicrosOf(TakeBig(bytes, FractionBytes(digits)), digits); }

void AppendClock(uint64_t hours, uint64_t time, int digits, std::string& out) {
  AppendNumber(hours, out, 2);
  AppendNumber(BitsOf(time, kMinuteAt, kHourAt), out += ':', 2);
  AppendNumber(BitsOf(time, kSecondAt, kMinuteAt), out += ':', 2);
  if (digits == 0) return;
  AppendNumber(BitsOf(time, 0, kSecondAt) / static_cast<uint64_t>(kPowersOfTen.at(6 - digits)), out += '.', digits);
}

}  // namespace

void AppendNumber(uint64_t number, std::string& out, size_t digits) {
  std::array<char, 20> text{};
  const size_t size = std::to_chars(text.begin(), text.end(), number).ptr - text.begin();
  if (size < digits) out.append(digits - size, '0');
  out.append(text.data(), size);
}

void AppendSigned(int64_t number, std::string& out) {
  if (number < 0) out += '-';
  AppendNumber(number < 0 ? -static_cast<uint64_t>(number) : number, out);
}

// Groups of nine digits run outwards from the point. The first bit is flipped, and in a negative number so are all.
void AppendDecimal(ByteCursor& bytes, int precision, int scale, std::string& out) {
  constexpr int kGroup = 9;
  constexpr std::array<size_t, kGroup + 1> kBytesOfDigits = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  if (precision == 0 || scale > precision) ByteCursor::Refuse("a decimal has no such precision");
  const bool is_negative = (ByteCursor(bytes).Take(1)[0] & 0x80) == 0;
  bool is_first = true;
  const auto append_group = [&](int digits) {
    if (digits == 0) return;
    const size_t bits = 8 * kBytesOfDigits.at(digits);
    uint64_t group = TakeBig(bytes, bits / 8);
    if (std::exchange(is_first, false)) group ^= uint64_t{1} << (bits - 1);
    if (is_negative) group ^= (uint64_t{1} << bits) - 1;
    AppendNumber(group, out, digits);
  };
  if (is_negative) out += '-';
  const size_t start = out.size();
  out += '0';
  append_group((precision - scale) % kGroup);
  for (int left = (precision - scale) / kGroup; left > 0; --left) append_group(kGroup);
  out.erase(start, std::min(out.find_first_not_of('0', start), out.size() - 1) - start);
  if (scale > 0) out += '.';
  for (int left = scale; left > 0; left -= kGroup) append_group(std::min(left, kGroup));
}

// With its fraction, it is one number, which is raised by half of its range.
PackedTime TakeTime(ByteCursor& bytes, int digits) {
  const size_t fraction_bits = 8 * FractionBytes(digits);
  const auto whole = static_cast<int64_t>(TakeBig(bytes, 3 + FractionBytes(digits)) - (0x800000ULL << fraction_bits));
  const uint64_t size = std::abs(whole);
  const auto time = static_cast<PackedTime>(((size >> fraction_bits) << kSecondAt) +
                                            MicrosOf(BitsOf(size, 0, fraction_bits), digits));
  return whole < 0 ? -time : time;
}

PackedTime TakeDatetime(ByteCursor& bytes, int digits) {
  const uint64_t whole = BitsOf(TakeBig(bytes, 5) << kSecondAt, 0, kSignAt);
  return static_cast<PackedTime>(whole | TakeMicros(bytes, digits));
}

PackedTime TakeTimestamp(ByteCursor& bytes, int digits) {
  constexpr uint64_t kSecondsPerDay = kMicrosPerDay / kMicrosPerSecond;
  const uint64_t seconds = TakeBig(bytes, 4);
  const uint64_t micros = TakeMicros(bytes, digits);
  if (seconds == 0) return 0;
  const CivilDate date = ToCivil(static_cast<int64_t>(seconds / kSecondsPerDay));
  const uint64_t clock = seconds % kSecondsPerDay;
  return static_cast<PackedTime>(PackDate(date.year, date.month, date.day) | (clock / 3600 << kHourAt) |
                                 (clock / 60 % 60 << kMinuteAt) | (clock % 60 << kSecondAt) | micros);
}

PackedTime TakeDate(ByteCursor& bytes) {
  const uint64_t date = TakeLittle(bytes, 3);
  return static_cast<PackedTime>(PackDate(date >> 9U, BitsOf(date, 5, 9), BitsOf(date, 0, 5)));
}

bool HasDay(PackedTime time) {
  return BitsOf(time, kMonthAt, kSignAt) % kMonthsWithZero > 0 && BitsOf(time, kDayAt, kMonthAt) > 0;
}

void AppendDate(PackedTime time, std::string& out) {
  const uint64_t months = BitsOf(time, kMonthAt, kSignAt);
  AppendNumber(months / kMonthsWithZero, out, 4);
  AppendNumber(months % kMonthsWithZero, out += '-', 2);
  AppendNumber(BitsOf(time, kDayAt, kMonthAt), out += '-', 2);
}

void AppendDatetime(PackedTime time, int digits, std::string& out) {
  AppendDate(time, out);
  AppendClock(BitsOf(time, kHourAt, kDayAt), time, digits, out += ' ');
}

void AppendTime(PackedTime time, int digits, std::string& out) {
  if (time < 0) out += '-';
  const uint64_t size = time < 0 ? -static_cast<uint64_t>(time) : time;
  AppendClock(BitsOf(size, kHourAt, kMonthAt), size, digits, out);
}

}  // namespace lakeload::binlog
