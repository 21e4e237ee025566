#include "formats/parquet/encodings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <type_traits>

namespace lakeload {
namespace {

constexpr size_t kGroup = 8;

void AppendZigzag(int64_t value, ByteBuffer& out) {
  AppendVarint((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63), out);
}

// Writes whole words, and so relies on the buffer's padding.
class BitWriter {
 public:
  explicit BitWriter(char* out) : out_(out) {}

  // At most 56 bits.
  [[gnu::always_inline]] void Put(uint64_t bits, unsigned width) {
    pending_ |= bits << used_;
    used_ += width;
    std::memcpy(out_, &pending_, sizeof pending_);
    out_ += used_ / 8;
    pending_ >>= used_ & ~7U;
    used_ &= 7;
  }

 private:
  char* out_;
  uint64_t pending_ = 0;
  unsigned used_ = 0;
};

template <size_t kAtOnce, typename T>
void PackBy(std::span<const T> values, unsigned width, char* out) {
  BitWriter writer(out);
  size_t next = 0;
  for (; next + kAtOnce <= values.size(); next += kAtOnce) {
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kAtOnce; ++i) bits |= uint64_t{values[next + i]} << (i * width);
    writer.Put(bits, kAtOnce * width);
  }
  for (; next < values.size(); ++next) writer.Put(values[next], width);
}

// Pads with zeros to a whole group.
template <typename T>
void Pack(std::span<const T> values, unsigned width, ByteBuffer& out) {
  const size_t bytes = (values.size() + kGroup - 1) / kGroup * width;
  char* start = out.Extend(bytes);
  std::memset(start + bytes - std::min<size_t>(bytes, width), 0, width);
  if (width <= 7) return PackBy<8>(values, width, start);
  if (width <= 14) return PackBy<4>(values, width, start);
  if (width <= 28) return PackBy<2>(values, width, start);
  if (width <= 56) return PackBy<1>(values, width, start);
  BitWriter writer(start);
  for (const uint64_t value : values) {
    writer.Put(value & UINT32_MAX, 32);
    writer.Put(value >> 32, width - 32);
  }
}

}  // namespace

void AppendVarint(uint64_t value, ByteBuffer& out) {
  for (; value >= 0x80; value >>= 7) *out.Extend(1) = static_cast<char>(value | 0x80);
  *out.Extend(1) = static_cast<char>(value);
}

void AppendRun(uint32_t value, size_t count, int bit_width, ByteBuffer& out) {
  AppendVarint(count << 1, out);
  const auto bytes = static_cast<size_t>(bit_width + 7) / 8;
  std::memcpy(out.Extend(bytes), &value, sizeof value);
}

template <typename T>
void AppendHybrid(std::span<const T> values, int bit_width, ByteBuffer& out) {
  // A run must save more than the two headers that it costs.
  const size_t shortest_run = bit_width < 4 ? 64 : 16;
  size_t written = 0;
  const auto pack_up_to = [&](size_t end) {
    if (end == written) return;
    AppendVarint(((end - written + kGroup - 1) / kGroup << 1) | 1, out);
    Pack(values.subspan(written, end - written), static_cast<unsigned>(bit_width), out);
  };
  for (size_t start = 0; start + shortest_run <= values.size();) {
    const T* run = values.data() + start;
    const T differences = (run[0] ^ run[shortest_run - 1]) | (run[0] ^ run[1]) | (run[0] ^ run[7]) | (run[0] ^ run[10]);
    if (differences != 0 || !std::equal(run, run + shortest_run - 1, run + 1)) {
      start += shortest_run;
      continue;
    }
    size_t end = start + shortest_run;
    while (end < values.size() && values[end] == run[0]) ++end;
    pack_up_to(start);
    AppendRun(run[0], end - start, bit_width, out);
    written = start = end;
  }
  pack_up_to(values.size());
}

void AppendBits(std::span<const uint8_t> values, ByteBuffer& out) { Pack(values, 1, out); }

template <typename T>
void AppendDeltas(std::span<const T> values, ByteBuffer& out) {
  using Unsigned = std::make_unsigned_t<T>;
  constexpr size_t kMiniblock = 32;
  constexpr size_t kMiniblocks = 4;
  constexpr size_t kBlock = kMiniblock * kMiniblocks;
  AppendVarint(kBlock, out);
  AppendVarint(kMiniblocks, out);
  AppendVarint(values.size(), out);
  AppendZigzag(values.empty() ? 0 : values[0], out);
  for (size_t start = 1; start < values.size(); start += kBlock) {
    const size_t count = std::min(kBlock, values.size() - start);
    std::array<Unsigned, kBlock> deltas{};
    T least = std::numeric_limits<T>::max();
    for (size_t i = 0; i < count; ++i) {
      deltas[i] = static_cast<Unsigned>(values[start + i]) - static_cast<Unsigned>(values[start + i - 1]);
      least = std::min(least, static_cast<T>(deltas[i]));
    }
    std::array<Unsigned, kMiniblocks> used_bits{};
    for (size_t i = 0; i < count; ++i) used_bits[i / kMiniblock] |= deltas[i] -= static_cast<Unsigned>(least);
    AppendZigzag(least, out);
    for (const Unsigned bits : used_bits) *out.Extend(1) = static_cast<char>(std::bit_width(bits));
    for (size_t i = 0; i < count; i += kMiniblock) {
      Pack(std::span<const Unsigned>(deltas).subspan(i, kMiniblock), std::bit_width(used_bits[i / kMiniblock]), out);
    }
  }
}

template void AppendHybrid(std::span<const uint16_t>, int, ByteBuffer&);
template void AppendHybrid(std::span<const uint32_t>, int, ByteBuffer&);
template void AppendDeltas(std::span<const int32_t>, ByteBuffer&);
template void AppendDeltas(std::span<const int64_t>, ByteBuffer&);

}  // namespace lakeload
