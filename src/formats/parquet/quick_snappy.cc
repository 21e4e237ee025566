#include "formats/parquet/quick_snappy.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/byte_masks.h"
#include "base/each_cpu.h"
#include "formats/parquet/encodings.h"
#include "types/text/plain_text.h"

namespace lakeload {
namespace {

// An element's first byte has its kind in the low two bits, and above those its length.
constexpr uint32_t kNearCopy = 1;
constexpr uint32_t kFarCopy = 2;
constexpr uint32_t kLongLiteral = 63 << 2;
constexpr size_t kShortestCopy = 4;
// How far a match may reach to each side of a value's start. A copy has 64 bytes at most.
constexpr size_t kReach = kMaskBytes;

template <typename T>
[[gnu::always_inline]] inline void Store(char* out, T value) {
  std::memcpy(out, &value, sizeof value);
}

char* PutLiteral(std::string_view bytes, char* out) {
  if (bytes.empty()) return out;
  const bool is_short = bytes.size() <= 60;
  Store(out, is_short ? (bytes.size() - 1) << 2 : kLongLiteral | ((bytes.size() - 1) << 8));
  return std::ranges::copy(bytes, out + (is_short ? 1 : 5)).out;
}

// The same for padded bytes, which are mostly few.
[[gnu::always_inline]] inline char* PutOwn(std::string_view bytes, char* out) {
  if (bytes.size() > kReach) [[unlikely]]
    return PutLiteral(bytes, out);
  *out = static_cast<char>((bytes.size() - 1) << 2);
  std::memcpy(out + 1, bytes.begin(), kReach);
  return out + bytes.size() + size_t{!bytes.empty()};
}

// Where each key stood last. A copy reaches back less than 65,536 bytes, so the low bits of a position are enough.
class Places {
 public:
  explicit Places(size_t first) { places_.fill(static_cast<uint16_t>(first)); }

  // May be 0.
  [[gnu::always_inline]] size_t DistanceFromLast(uint64_t key, size_t at) {
    uint16_t& place = places_[(key * 0x9E37'79B9'7F4A'7C15) >> (64 - kBits)];
    return static_cast<uint16_t>(at - std::exchange(place, static_cast<uint16_t>(at)));
  }

 private:
  static constexpr int kBits = 13;
  std::array<uint16_t, 1 << kBits> places_;
};

// Returns its size.
[[gnu::always_inline]] inline size_t PutCopy(size_t distance, size_t length, char* out) {
  const size_t is_near = size_t{length < 12} & size_t{distance < 2048};
  const size_t near = ((distance & 0xFF) << 8) | ((distance >> 8) << 5) | ((length - kShortestCopy) << 2) | kNearCopy;
  const size_t far = (distance << 8) | ((length - 1) << 2) | kFarCopy;
  Store(out, static_cast<uint32_t>(far ^ ((far ^ near) & -is_near)));
  return 3 - is_near;
}

// Whether a guess holds is a matter of chance, so the next three functions do not branch on it.

LAKELOAD_FOR_EACH_CPU char* PutCloseWords(std::span<const uint64_t> words, char* out) {
  // By the number of high bytes that a word shares with the one before.
  struct Step {
    uint8_t own;
    uint8_t size;
  };
  static constexpr auto kSteps = std::to_array<Step>({{8, 9}, {8, 9}, {8, 9}, {8, 9}, {4, 7}, {3, 6}, {2, 5}, {1, 4}});
  uint64_t previous = words.empty() ? 0 : ~words[0];
  for (const uint64_t word : words) {
    const size_t shared = static_cast<size_t>(std::countl_zero((word ^ std::exchange(previous, word)) | 1)) / 8;
    const Step step = kSteps[shared];
    *out = static_cast<char>((step.own - 1) << 2);
    Store(out + 1, word);
    Store(out + 1 + step.own, static_cast<uint16_t>((sizeof word << 8) + ((shared - kShortestCopy) << 2) + kNearCopy));
    out += step.size;
  }
  return out;
}

// Goes through the bytes in windows of eight, each of which ends with a key.
template <size_t kKeyBytes>
LAKELOAD_FOR_EACH_CPU char* PutWords(std::string_view values, int key_offset, char* out) {
  constexpr size_t kOwn = 8 - kKeyBytes;
  const char* const text = values.begin();
  size_t at = std::min((key_offset + kKeyBytes) % 8, values.size());
  out = PutLiteral(values.substr(0, at), out);
  Places places(at);
  for (; at + 8 <= values.size(); at += 8) {
    const uint64_t window = LoadWord(text + at);
    const size_t distance = places.DistanceFromLast(window >> (8 * kOwn), at);
    const size_t is_match =
        -(size_t{((window ^ LoadWord(text + at - distance)) >> (8 * kOwn)) == 0} & size_t{distance != 0});
    const size_t own = 8 - (kKeyBytes & is_match);
    *out = static_cast<char>((own - 1) << 2);
    Store(out + 1, window);
    out += 1 + own;
    out += PutCopy(distance, kKeyBytes, out) & is_match;
  }
  return PutLiteral(values.substr(at), out);
}

// Extends each match both ways.
LAKELOAD_FOR_EACH_CPU char* PutTexts(std::string_view values, SnappyGuess guess, char* out) {
  const char* const text = values.begin();
  const auto after = [&](size_t at) { return at + sizeof(uint32_t) + static_cast<uint32_t>(LoadWord(text + at)); };
  const uint64_t key_mask = ~uint64_t{0} >> (64 - (8 * guess.key_bytes));
  size_t at = 0;
  while (at < std::min(kReach, values.size())) at = after(at);
  Places places(at);
  size_t written = 0;
  for (size_t next = 0; at < values.size(); at = next) {
    next = after(at);
    const size_t distance = places.DistanceFromLast(LoadWord(text + at + guess.key_offset) & key_mask, at);
    const char* const earlier = text + at - distance;
    const size_t before =
        std::min<size_t>(std::countl_zero(~SameBytes(text + at - kReach, earlier - kReach) | 1), at - written);
    const size_t length =
        before + std::min<size_t>(std::countr_zero(~SameBytes(text + at, earlier) | (1U << 31)), next - at);
    const size_t is_match = -(size_t{length >= kShortestCopy} & size_t{distance != 0});
    const size_t own = (at - before - written) & is_match;
    out = PutOwn({text + written, own}, out);
    out += PutCopy(distance, length, out) & is_match;
    written += (own + length) & is_match;
  }
  return PutLiteral(values.substr(written), out);
}

char* PutWords(const ByteBuffer& values, SnappyGuess guess, char* out) {
  switch (guess.key_bytes) {
    case 5: return PutWords<5>(values.view(), guess.key_offset, out);
    case 6: return PutWords<6>(values.view(), guess.key_offset, out);
    case 7: return PutWords<7>(values.view(), guess.key_offset, out);
    default: return PutCloseWords(values.As<uint64_t>(), out);
  }
}

}  // namespace

std::span<const SnappyGuess> GuessesFor(PageValues values) {
  using enum PageValues;
  // Whole numbers share their high bytes, and decimal fractions their low ones.
  static constexpr auto kWords = std::to_array<SnappyGuess>({{},
                                                             {kPlainWords},
                                                             {kPlainWords, 1, 7},
                                                             {kPlainWords, 2, 6},
                                                             {kPlainWords, 3, 5},
                                                             {kPlainWords, 3, 6},
                                                             {kPlainWords, 4, 5},
                                                             {kPlainWords, 0, 5}});
  // A text starts with the four bytes of its length.
  static constexpr auto kTexts = std::to_array<SnappyGuess>(
      {{}, {kPlainTexts, -4, 8}, {kPlainTexts, -2, 6}, {kPlainTexts, 0, 6}, {kPlainTexts, 0, 7}, {kPlainTexts, 4, 8}});
  if (values == kPlainTexts) return kTexts;
  return std::span(kWords).first(values == kAny ? 1 : kWords.size());
}

void AppendQuickSnappy(SnappyGuess guess, std::string_view levels, const ByteBuffer& values, ByteBuffer& out) {
  const size_t size = levels.size() + values.size();
  AppendVarint(size, out);
  char* next = PutLiteral(levels, out.Room(size + (size / 8) + 16));
  switch (guess.values) {
    case PageValues::kAny: next = PutLiteral(values.view(), next); break;
    case PageValues::kPlainWords: next = PutWords(values, guess, next); break;
    case PageValues::kPlainTexts: next = PutTexts(values.view(), guess, next); break;
  }
  out.Resize(static_cast<size_t>(next - out.data()));
}

}  // namespace lakeload
