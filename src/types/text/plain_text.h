#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "types/calendar.h"

// The plainest spellings, read eight bytes at a time. These functions decline whatever is unusual, and ParseText
// then decides. They read up to 32 bytes past the end of the text.

namespace lakeload {

static_assert(std::endian::native == std::endian::little);

[[gnu::always_inline]] inline uint64_t LoadWord(const char* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

constexpr uint64_t EachByte(uint8_t byte) { return 0x0101'0101'0101'0101ULL * byte; }

/// The top bit of each byte that is above nine, for a word from which the character `0` was taken by XOR.
constexpr uint64_t NonDigits(uint64_t digits) { return ((digits + EachByte(0x76)) | digits) & EachByte(0x80); }

/// Each byte becomes ten times itself plus the next: the value of the two digits that start there.
constexpr uint64_t DigitPairs(uint64_t digits) { return (digits * 10) + (digits >> 8); }

constexpr uint64_t EightDigits(uint64_t digits) {
  const uint64_t quads =
      (((DigitPairs(digits) & 0x00FF'00FF'00FF'00FF) * ((100 << 16) + 1)) >> 16) & 0x0000'FFFF'0000'FFFF;
  return (quads * ((10'000ULL << 32) + 1)) >> 32;
}

inline constexpr auto kSmallPowersOfTen = [] {
  std::array<uint64_t, 20> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// One to eighteen digits.
[[gnu::always_inline]] inline bool ReadDigits(const char* text, size_t size, uint64_t& value) {
  if (size - 1 >= 18) return false;
  const size_t first = ((size - 1) % 8) + 1;
  uint64_t digits = (LoadWord(text) ^ EachByte('0')) << (64 - (8 * first));
  uint64_t wrong = NonDigits(digits);
  value = EightDigits(digits);
  for (size_t at = first; at < size; at += 8) {
    digits = LoadWord(text + at) ^ EachByte('0');
    wrong |= NonDigits(digits);
    value = (value * 100'000'000) + EightDigits(digits);
  }
  return wrong == 0;
}

/// `-123.45`: at most eighteen digits, with no needless zero in front.
struct PlainNumber {
  uint64_t digits = 0;
  size_t scale = 0;
  bool negative = false;

  [[nodiscard]] int64_t Signed() const {
    return static_cast<int64_t>((digits ^ -uint64_t{negative}) + uint64_t{negative});
  }
};

// Signs vary at random within a column, so the next two functions do not branch on them.

[[gnu::always_inline]] inline bool ReadPlainInteger(std::string_view text, PlainNumber& number) {
  number.negative = text.front() == '-';
  const char* start = text.begin() + size_t{number.negative};
  const size_t size = text.size() - size_t{number.negative};
  return ReadDigits(start, size, number.digits) && number.digits + uint64_t{size == 1} >= kSmallPowersOfTen[size - 1];
}

[[gnu::always_inline]] inline bool ReadPlainNumber(std::string_view text, PlainNumber& number) {
  number.negative = text.front() == '-';
  const char* start = text.begin() + size_t{number.negative};
  const size_t size = text.size() - size_t{number.negative};
  const uint64_t word = LoadWord(start) ^ EachByte('0');
  size_t whole = static_cast<size_t>(std::countr_zero(NonDigits(word))) / 8;
  if (whole == 8) whole += static_cast<size_t>(std::countr_zero(NonDigits(LoadWord(start + 8) ^ EachByte('0')))) / 8;
  if (whole >= size) return ReadPlainInteger(text, number);
  number.scale = size - whole - 1;
  if (start[whole] != '.' || whole == 0 || number.scale == 0 || (static_cast<uint8_t>(word) == 0 && whole > 1))
    return false;
  if (size <= 9) {
    // Close the gap that the point leaves, and read one run of digits.
    const uint64_t before = (uint64_t{1} << (8 * whole)) - 1;
    const uint64_t digits = ((word & before) | ((LoadWord(start + 1) ^ EachByte('0')) & ~before)) << (72 - (8 * size));
    number.digits = EightDigits(digits);
    return NonDigits(digits) == 0;
  }
  uint64_t fraction = 0;
  if (size > 19 || !ReadDigits(start, whole, number.digits) || !ReadDigits(start + whole + 1, number.scale, fraction))
    return false;
  number.digits = (number.digits * kSmallPowersOfTen[number.scale]) + fraction;
  return true;
}

/// The first day of each month from 1900 to 2199, and of the one after.
inline constexpr int kFirstTabledYear = 1900;
inline constexpr auto kMonthStarts = [] {
  std::array<int32_t, (300 * 12) + 1> starts{};
  for (int i = 0; i < std::ssize(starts); ++i) {
    starts[i] = static_cast<int32_t>(ToDays({kFirstTabledYear + (i / 12), (i % 12) + 1, 1}));
  }
  return starts;
}();

/// `2026-10-24`, at the start of `text`.
[[gnu::always_inline]] inline bool ReadPlainDate(const char* text, int64_t& days) {
  constexpr uint64_t kDashes = 0xFF00'00FF'0000'0000;
  const uint64_t head = LoadWord(text) ^ LoadWord("0000-00-");
  const uint64_t tail = (LoadWord(text + 8) ^ EachByte('0')) & 0xFFFF;
  if ((NonDigits(head) | NonDigits(tail) | (head & kDashes)) != 0) return false;
  const uint64_t pairs = DigitPairs(head);
  const CivilDate date{.year = static_cast<int>(((pairs & 0xFF) * 100) + ((pairs >> 16) & 0xFF)),
                       .month = static_cast<int>((pairs >> 40) & 0xFF),
                       .day = static_cast<int>(DigitPairs(tail) & 0xFF)};
  const auto month = static_cast<unsigned>(((date.year - kFirstTabledYear) * 12) + date.month - 1);
  if (month >= kMonthStarts.size() - 1 || static_cast<unsigned>(date.month - 1) >= 12) [[unlikely]] {
    days = ToDays(date);
    return IsValid(date);
  }
  days = kMonthStarts[month] + date.day - 1;
  return date.day > 0 && days < kMonthStarts[month + 1];
}

/// `2026-10-24 08:30:00`, with a space or `T`, and up to six more digits.
[[gnu::always_inline]] inline bool ReadPlainTimestamp(std::string_view text, int64_t& micros) {
  constexpr uint64_t kColons = 0x0000'FF00'00FF'0000;
  constexpr size_t kWholeSize = 19;
  int64_t days = 0;
  if (text.size() < kWholeSize || !ReadPlainDate(text.begin(), days) || (text[10] != ' ' && text[10] != 'T'))
    return false;
  const uint64_t clock = LoadWord(text.data() + 11) ^ LoadWord("00:00:00");
  const uint64_t pairs = DigitPairs(clock);
  const uint64_t hour = pairs & 0xFF;
  const uint64_t minute = (pairs >> 24) & 0xFF;
  const uint64_t second = (pairs >> 48) & 0xFF;
  if ((NonDigits(clock) | (clock & kColons)) != 0 || hour > 23 || minute > 59 || second > 59) return false;
  micros = (days * kMicrosPerDay) + (static_cast<int64_t>((hour * 3600) + (minute * 60) + second) * kMicrosPerSecond);
  if (text.size() == kWholeSize) return true;
  const size_t size = text.size() - kWholeSize - 1;
  uint64_t fraction = 0;
  if (text[kWholeSize] != '.' || size > 6 || !ReadDigits(text.data() + kWholeSize + 1, size, fraction)) return false;
  micros += static_cast<int64_t>(fraction * kSmallPowersOfTen[6 - size]);
  return true;
}

}  // namespace lakeload
