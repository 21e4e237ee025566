#include "formats/parquet/plain_values.h"

#include <arrow/array/data.h>
#include <arrow/util/bit_util.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include "base/each_cpu.h"
#include "formats/parquet/writer.h"
#include "types/text/plain_text.h"

namespace lakeload {
namespace {

constexpr size_t kPrefetchDistance = 16;
constexpr uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;

uint64_t Mix(uint64_t left, uint64_t right) {
  const auto product = static_cast<unsigned __int128>(left ^ kGoldenRatio) * (right ^ 0xD6E8'FEB8'6659'FD93);
  return (static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product)) * kGoldenRatio;
}

// Open addressing over slots that have Hash() and a `number`, which is the dictionary index plus one, or 0 if free.
template <typename Slot>
class SlotTable {
 public:
  template <typename Matches>
  [[gnu::always_inline]] Slot& Find(uint64_t hash, Matches matches) {
    for (size_t at = hash >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      if (slots_[at].number == 0 || matches(slots_[at])) [[likely]]
        return slots_[at];
    }
  }

  void Prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash >> shift_]); }
  [[nodiscard]] bool OutgrowsCache() const { return slots_.size() * sizeof(Slot) > (64 << 10); }

  void GrowIfCrowded(size_t count) {
    // Every collision is a mispredicted branch, so a table that fits the cache anyway is kept very sparse.
    const size_t spread = slots_.size() * sizeof(Slot) < (16 << 10) ? 16 : 3;
    if (count * spread <= slots_.size()) return;
    const int more_bits = slots_.size() < 256 ? 2 : 1;
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() << more_bits));
    shift_ -= more_bits;
    for (const Slot& slot : old) {
      if (slot.number != 0) Find(slot.Hash(), [](const Slot&) { return false; }) = slot;
    }
  }

 private:
  std::vector<Slot> slots_ = std::vector<Slot>(4);
  int shift_ = 62;
};

template <typename Visit>
[[gnu::always_inline]] inline void ForEachSelected(Selection selection, Visit visit) {
  if (selection.indices == nullptr) {
    for (size_t i = 0; i < selection.count; ++i) visit(i, selection.first + i);
  } else {
    for (size_t i = 0; i < selection.count; ++i) visit(i, static_cast<size_t>(selection.indices[i]));
  }
}

// `Source` is the type in Arrow, and `Stored` the one in Parquet.
template <typename Source, typename Stored>
class FixedValues final : public PlainValues {
 public:
  void Stage(const arrow::ArrayData& array, Selection selection, ByteBuffer& out) const override {
    Stored* __restrict staged = out.Extend<Stored>(selection.count);
    if constexpr (std::is_same_v<Source, bool>) {
      const uint8_t* bits = array.buffers[1]->data();
      const auto offset = static_cast<size_t>(array.offset);
      ForEachSelected(selection,
                      [=](size_t i, size_t row) { staged[i] = arrow::bit_util::GetBit(bits, offset + row); });
    } else {
      // Arrow promises only eight bytes of alignment.
      const char* source = array.buffers[1]->data_as<char>() + (array.offset * sizeof(Source));
      ForEachSelected(selection, [=](size_t i, size_t row) {
        Source value;
        std::memcpy(&value, source + (row * sizeof value), sizeof value);
        staged[i] = Reorder(static_cast<Stored>(value));
      });
    }
  }

  void Widen(const ByteBuffer& values, Bounds& bounds) const override {
    const auto [least, greatest] = LeastAndGreatest(values.As<Stored>(), bounds.has_nan);
    if constexpr (std::is_floating_point_v<Stored>) bounds.NoteZeros(values.As<Stored>(), least, greatest);
    if (least <= greatest) bounds.Include(ToValue(least), ToValue(greatest));
  }

  [[nodiscard]] std::string EncodeBound(const Value& bound) const override {
    Stored stored;
    if constexpr (std::is_same_v<Source, bool>) {
      stored = bound.boolean();
    } else if constexpr (std::is_floating_point_v<Source>) {
      stored = static_cast<Stored>(bound.real());
    } else {
      stored = static_cast<Stored>(bound.integer());
    }
    return {reinterpret_cast<const char*>(&stored), sizeof stored};
  }

  void Index(const ByteBuffer& values, std::span<uint32_t> indices) override {
    const Key* keys = values.As<Key>().data();
    const size_t prefetched = table_.OutgrowsCache() ? indices.size() : 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      if (i + kPrefetchDistance < prefetched) table_.Prefetch(Slot{.key = keys[i + kPrefetchDistance]}.Hash());
      const Slot wanted{.key = keys[i]};
      Slot& slot = table_.Find(wanted.Hash(), [&](const Slot& other) { return other.key == wanted.key; });
      indices[i] = slot.number - 1;
      if (slot.number != 0) [[likely]]
        continue;
      indices[i] = dictionary_count_++;
      slot = {wanted.key, dictionary_count_};
      *dictionary_.template Extend<Key>(1) = wanted.key;
      table_.GrowIfCrowded(dictionary_count_);
    }
  }

  void ClearDictionary() override {
    table_ = {};
    dictionary_.Resize(0);
    dictionary_count_ = 0;
  }

 private:
  // Reals are told apart by their bits, so that -0.0 and NaN come back as they were.
  using Key = std::conditional_t<std::is_floating_point_v<Stored>,
                                 std::conditional_t<sizeof(Stored) == 4, int32_t, int64_t>, Stored>;

  struct Slot {
    Key key = 0;
    uint32_t number = 0;

    [[nodiscard]] uint64_t Hash() const {
      if constexpr (sizeof(Key) <= 4) return static_cast<uint64_t>(key) * kGoldenRatio;
      return Mix(static_cast<uint64_t>(key), static_cast<uint64_t>(Int128{key} >> 64));
    }
  };

  // Wide decimals are big-endian.
  static Stored Reorder(Stored value) {
    if constexpr (sizeof(Stored) == 16) return std::byteswap(value);
    return value;
  }

  // Several at a time, as each step would otherwise wait for the one before.
  LAKELOAD_FOR_EACH_CPU static std::pair<Stored, Stored> LeastAndGreatest(std::span<const Stored> values,
                                                                          bool& has_nan) {
    using Limits = std::numeric_limits<Stored>;
    constexpr size_t kLanes = std::is_floating_point_v<Stored> ? 8 : 1;
    std::array<Stored, kLanes> least{};
    std::array<Stored, kLanes> greatest{};
    least.fill(Limits::has_infinity ? Limits::infinity() : Limits::max());
    greatest.fill(Limits::has_infinity ? -Limits::infinity() : Limits::min());
    size_t nans = 0;
    const auto include = [&](size_t lane, Stored value) {
      least[lane] = value < least[lane] ? value : least[lane];
      greatest[lane] = value > greatest[lane] ? value : greatest[lane];
      if constexpr (Limits::has_quiet_NaN) nans += std::isnan(value) ? 1 : 0;
    };
    for (; values.size() >= kLanes; values = values.subspan(kLanes)) {
      for (size_t lane = 0; lane < kLanes; ++lane) include(lane, Reorder(values[lane]));
    }
    for (const Stored value : values) include(0, Reorder(value));
    has_nan |= nans > 0;
    return {std::ranges::min(least), std::ranges::max(greatest)};
  }

  static Value ToValue(Stored stored) {
    if constexpr (std::is_same_v<Source, bool> || std::is_same_v<Source, Int128>) return static_cast<Source>(stored);
    if constexpr (std::is_floating_point_v<Source>) return static_cast<double>(stored);
    return static_cast<int64_t>(stored);
  }

  SlotTable<Slot> table_;
};

// A copy of fixed size needs no call, and the excess is overwritten next.
template <size_t kStride>
LAKELOAD_FOR_EACH_CPU void StageTexts(const arrow::ArrayData& array, Selection selection, char* next) {
  const auto* offsets = array.GetValues<int32_t>(1);
  const char* bytes = array.buffers[2] ? array.buffers[2]->data_as<char>() : nullptr;
  const int64_t last_start = (array.buffers[2] ? array.buffers[2]->size() : 0) - int64_t{kStride};
  ForEachSelected(selection, [=](size_t, size_t row) mutable {
    const int32_t start = offsets[row];
    const auto size = static_cast<uint32_t>(offsets[row + 1] - start);
    std::memcpy(next, &size, sizeof size);
    next += sizeof size;
    if (size <= kStride && start <= last_start) [[likely]] {
      std::memcpy(next, bytes + start, kStride);
    } else if (size > 0) {
      std::memcpy(next, bytes + start, size);
    }
    next += size;
  });
}

class TextValues final : public PlainValues {
 public:
  void Stage(const arrow::ArrayData& array, Selection selection, ByteBuffer& out) const override {
    if (selection.count == 0) return;
    const auto* offsets = array.GetValues<int32_t>(1);
    size_t total = 0;
    if (selection.indices == nullptr) {
      total = static_cast<size_t>(offsets[selection[selection.count]] - offsets[selection.first]);
    } else {
      ForEachSelected(selection,
                      [&](size_t, size_t row) { total += static_cast<size_t>(offsets[row + 1] - offsets[row]); });
    }
    char* next = out.Extend(total + (selection.count * sizeof(uint32_t)));
    if (total > 16 * selection.count) return StageTexts<64>(array, selection, next);
    StageTexts<32>(array, selection, next);
  }

  void Widen(const ByteBuffer& values, Bounds& bounds) const override {
    if (values.size() == 0) return;
    const char* next = values.data();
    std::string_view least = Read(next);
    std::string_view greatest = least;
    // Ids and times share long starts, so eight bytes would rarely decide.
    const auto head_of = [](std::string_view text) {
      const uint64_t rest = LoadWord(text.begin() + 8) & kMasks[std::min<size_t>(text.size(), 16)];
      return (static_cast<unsigned __int128>(std::byteswap(Head(text))) << 64) | std::byteswap(rest);
    };
    auto least_head = head_of(least);
    auto greatest_head = least_head;
    for (const char* end = values.data() + values.size(); next < end;) {
      const std::string_view value = Read(next);
      const auto head = head_of(value);
      if (head <= least_head && (head < least_head || value < least))
        std::tie(least, least_head) = std::pair(value, head);
      if (head >= greatest_head && (head > greatest_head || value > greatest))
        std::tie(greatest, greatest_head) = std::pair(value, head);
    }
    bounds.Include(least.substr(0, kStatisticsTextBytes), greatest.substr(0, kStatisticsTextBytes));
  }

  [[nodiscard]] std::string EncodeBound(const Value& bound) const override { return bound.text(); }

  void Index(const ByteBuffer& values, std::span<uint32_t> indices) override {
    const char* next = values.data();
    const char* const end = table_.OutgrowsCache() ? next + values.size() : next;
    const char* ahead = next;
    for (size_t i = 0; i < kPrefetchDistance && ahead < end; ++i) Read(ahead);
    for (uint32_t& index : indices) {
      if (ahead < end) table_.Prefetch(SlotOf(Read(ahead)).Hash());
      const std::string_view value = Read(next);
      const bool is_short = value.size() <= 16;
      Slot wanted = SlotOf(value);
      Slot& slot = table_.Find(wanted.Hash(), [&](const Slot& other) {
        if (((other.head ^ wanted.head) | (other.rest ^ wanted.rest) | (other.size ^ wanted.size)) != 0) return false;
        return is_short ||
               std::memcmp(dictionary_.data() + starts_[other.number - 1], value.begin(), value.size()) == 0;
      });
      index = slot.number - 1;
      if (slot.number != 0) [[likely]]
        continue;
      index = dictionary_count_++;
      wanted.number = dictionary_count_;
      slot = wanted;
      starts_.push_back(dictionary_.size() + sizeof(uint32_t));
      dictionary_.Append({value.begin() - sizeof(uint32_t), value.end()});
      table_.GrowIfCrowded(dictionary_count_);
    }
  }

  void ClearDictionary() override {
    table_ = {};
    starts_.clear();
    dictionary_.Resize(0);
    dictionary_count_ = 0;
  }

 private:
  struct Slot {
    uint64_t head = 0;
    // Bytes 8 to 15 or, for a longer text, a hash of all of it.
    uint64_t rest = 0;
    uint32_t size = 0;
    uint32_t number = 0;

    [[nodiscard]] uint64_t Hash() const { return Mix(head, rest + size); }
  };

  // For each size up to 16, which bits of the text's second word belong to it.
  static constexpr auto kMasks = [] {
    std::array<uint64_t, 17> masks{};
    for (size_t size = 9; size < masks.size(); ++size) masks[size] = (masks[size - 1] << 8) | 0xFF;
    return masks;
  }();

  static std::string_view Read(const char*& next) {
    uint32_t size = 0;
    std::memcpy(&size, next, sizeof size);
    next += sizeof size + size;
    return {next - size, size};
  }

  static uint64_t Head(std::string_view text) {
    return LoadWord(text.begin()) & kMasks[std::min<size_t>(text.size(), 8) + 8];
  }

  [[gnu::always_inline]] static Slot SlotOf(std::string_view text) {
    const uint64_t rest =
        text.size() <= 16 ? LoadWord(text.begin() + 8) & kMasks[text.size()] : XXH3_64bits(text.begin(), text.size());
    return {Head(text), rest, static_cast<uint32_t>(text.size())};
  }

  SlotTable<Slot> table_;
  std::vector<size_t> starts_;
};

}  // namespace

std::unique_ptr<PlainValues> PlainValues::For(const DataType& type) {
  switch (type.kind()) {
    case TypeKind::kBoolean: return std::make_unique<FixedValues<bool, uint8_t>>();
    case TypeKind::kByte: return std::make_unique<FixedValues<int8_t, int32_t>>();
    case TypeKind::kShort: return std::make_unique<FixedValues<int16_t, int32_t>>();
    case TypeKind::kInt:
    case TypeKind::kDate: return std::make_unique<FixedValues<int32_t, int32_t>>();
    case TypeKind::kFloat: return std::make_unique<FixedValues<float, float>>();
    case TypeKind::kDouble: return std::make_unique<FixedValues<double, double>>();
    case TypeKind::kDecimal:
      if (type.precision() <= kMostInt32Digits) return std::make_unique<FixedValues<Int128, int32_t>>();
      if (type.precision() <= kMostInt64Digits) return std::make_unique<FixedValues<Int128, int64_t>>();
      return std::make_unique<FixedValues<Int128, Int128>>();
    case TypeKind::kString:
    case TypeKind::kBinary: return std::make_unique<TextValues>();
    default: return std::make_unique<FixedValues<int64_t, int64_t>>();
  }
}

}  // namespace lakeload
