#include "formats/parquet/shredder.h"

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include <array>
#include <vector>

#include "base/each_cpu.h"

namespace lakeload {
namespace {

using Receive = std::function<void(const LeafRows&)>;

// One entry for each level that the leaves below will get.
struct Entries {
  // An index into the current array. kEnded once a NULL or an empty array was met on the way down.
  std::vector<int32_t> items;
  std::vector<uint16_t> definitions;
  std::vector<uint16_t> repetitions;
  uint16_t repetition_depth = 0;
};

constexpr int32_t kEnded = -1;

void StepIntoOptional(const arrow::ArrayData& array, Entries& entries) {
  int32_t* __restrict items = entries.items.data();
  uint16_t* __restrict definitions = entries.definitions.data();
  const size_t count = entries.items.size();
  if (array.GetNullCount() > 0) {
    const uint8_t* validity = array.buffers[0]->data();
    for (size_t i = 0; i < count; ++i)
      items[i] |= int32_t{arrow::bit_util::GetBit(validity, array.offset + std::max(items[i], 0))} - 1;
  }
  for (size_t i = 0; i < count; ++i) definitions[i] += items[i] != kEnded ? 1 : 0;
}

// Without a branch, as NULLs come at random.
void DropEnded(std::vector<int32_t>& items) {
  size_t kept = 0;
  for (const int32_t item : items) {
    items[kept] = item;
    kept += item != kEnded ? 1 : 0;
  }
  items.resize(kept);
}

Entries StepIntoRepeated(const arrow::ArrayData& array, const Entries& outer) {
  const auto* offsets = array.GetValues<int32_t>(1);
  size_t count = 0;
  for (const int32_t item : outer.items) count += item == kEnded ? 1 : std::max(offsets[item + 1] - offsets[item], 1);
  const auto depth = static_cast<uint16_t>(outer.repetition_depth + 1);
  Entries inner{std::vector<int32_t>(count, kEnded), std::vector<uint16_t>(count), std::vector<uint16_t>(count, depth),
                depth};
  size_t next = 0;
  for (size_t i = 0; i < outer.items.size(); ++i) {
    const int32_t item = outer.items[i];
    inner.repetitions[next] = outer.repetitions.empty() ? 0 : outer.repetitions[i];
    if (item == kEnded || offsets[item] == offsets[item + 1]) {
      inner.definitions[next++] = outer.definitions[i];
      continue;
    }
    for (int32_t element = offsets[item]; element < offsets[item + 1]; ++element) {
      inner.items[next] = element;
      inner.definitions[next++] = outer.definitions[i] + 1;
    }
  }
  return inner;
}

void Descend(const arrow::ArrayData& array, Entries entries, bool optional, const Receive& receive);

void DescendIntoFields(const arrow::ArrayData& array, const Entries& entries, bool is_map_entry,
                       const Receive& receive) {
  for (size_t field = 0; field < array.child_data.size(); ++field) {
    const auto& child = array.child_data[field];
    // Where names are data, nearly all of a struct's fields have no value in a batch.
    if (child->child_data.empty() && child->null_count == child->length) {
      receive({*child, {}, entries.definitions, entries.repetitions});
      continue;
    }
    Descend(array.offset == 0 ? *child : *child->Slice(array.offset, array.length), entries, !is_map_entry || field > 0,
            receive);
  }
}

void Descend(const arrow::ArrayData& array, Entries entries, bool optional, const Receive& receive) {
  if (optional) StepIntoOptional(array, entries);
  switch (array.type->id()) {
    case arrow::Type::STRUCT: return DescendIntoFields(array, entries, false, receive);
    case arrow::Type::MAP:
      return DescendIntoFields(*array.child_data[0], StepIntoRepeated(array, entries), true, receive);
    case arrow::Type::LIST: return Descend(*array.child_data[0], StepIntoRepeated(array, entries), true, receive);
    default:
      DropEnded(entries.items);
      receive({array,
               {.indices = entries.items.data(), .count = entries.items.size()},
               entries.definitions,
               entries.repetitions});
  }
}

// For each byte of a validity bitmap, its bits as levels, and the places of those that are set.
struct BitsOfByte {
  std::array<uint16_t, 8> levels{};
  std::array<uint8_t, 8> places{};
  uint8_t count = 0;
};

constexpr auto kBitsOfByte = [] {
  std::array<BitsOfByte, 256> all{};
  for (size_t byte = 0; byte < all.size(); ++byte) {
    for (uint8_t bit = 0; bit < 8; ++bit) {
      all[byte].levels[bit] = (byte >> bit) & 1;
      if (all[byte].levels[bit] != 0) all[byte].places[all[byte].count++] = bit;
    }
  }
  return all;
}();

// The common case, in one pass without branches.
LAKELOAD_FOR_EACH_CPU void ShredFlat(const arrow::ArrayData& column, Selection rows, const Receive& receive) {
  if (!column.MayHaveNulls()) return receive({column, rows});
  const auto present = std::make_unique_for_overwrite<int32_t[]>(rows.count);       // NOLINT(*-c-arrays)
  const auto definitions = std::make_unique_for_overwrite<uint16_t[]>(rows.count);  // NOLINT(*-c-arrays)
  const uint8_t* validity = column.buffers[0]->data();
  const auto offset = static_cast<uint64_t>(column.offset);
  size_t count = 0;
  size_t i = 0;
  const bool has_whole_bytes = rows.indices == nullptr && (offset + rows.first) % 8 == 0;
  for (; has_whole_bytes && i + 8 <= rows.count; i += 8) {
    const BitsOfByte bits = kBitsOfByte[validity[(offset + rows.first + i) / 8]];
    std::memcpy(&definitions[i], bits.levels.data(), sizeof bits.levels);
    for (size_t k = 0; k < 8; ++k) present[count + k] = rows.first + static_cast<int32_t>(i) + bits.places[k];
    count += bits.count;
  }
  for (; i < rows.count; ++i) {
    const int32_t row = rows[i];
    const uint16_t defined = arrow::bit_util::GetBit(validity, offset + row) ? 1 : 0;
    present[count] = row;
    definitions[i] = defined;
    count += defined;
  }
  receive({column, {.indices = present.get(), .count = count}, {definitions.get(), rows.count}});
}

}  // namespace

void Shred(const arrow::ArrayData& column, Selection rows, const Receive& receive) {
  if (column.child_data.empty()) return ShredFlat(column, rows, receive);
  Entries entries{std::vector<int32_t>(rows.count), std::vector<uint16_t>(rows.count)};
  for (size_t i = 0; i < rows.count; ++i) entries.items[i] = rows[i];
  Descend(column, std::move(entries), true, receive);
}

}  // namespace lakeload
