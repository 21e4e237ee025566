#include "plan/key_set.h"

#include <arrow/array.h>
#include <algorithm>
#include <bit>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace lakeload {
namespace {

// One row in so many passes by chance. The filter of 100,000 keys then still fits a core's own cache.
constexpr size_t kBitsPerKey = 32;
constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

// Calls `visit(row, hash)` for each row, whose high bits count. It is of no use for a NULL.
void ForEachHash(const arrow::Array& column, const auto& visit) {
  const int64_t rows = column.length();
  const auto each = [&](const auto* values) {
    for (int64_t row = 0; row < rows; ++row) visit(row, static_cast<uint64_t>(values[row]) * kGoldenRatio);
  };
  const int width = column.type()->byte_width();
  if (width == sizeof(int64_t)) return each(column.data()->GetValues<int64_t>(1));
  if (width == sizeof(int32_t)) return each(column.data()->GetValues<int32_t>(1));
  if (!arrow::is_binary_like(column.type_id())) {
    // Other types are rare as keys, and all their rows pass.
    for (int64_t row = 0; row < rows; ++row) visit(row, 0);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const std::string_view text = static_cast<const arrow::BinaryArray&>(column).GetView(row);
    visit(row, XXH3_64bits(text.data(), text.size()));
  }
}

}  // namespace

KeySet::KeySet(const DataType& type, std::span<const ArrayPtr> keys) {
  for (const ArrayPtr& array : keys) {
    has_null_ |= array->null_count() > 0;
    for (int64_t row = 0; row < array->length(); ++row) {
      if (array->IsValid(row)) sorted_.push_back(ValueAt(*array, row));
    }
  }
  if (type.IsIntegral()) {
    std::ranges::sort(sorted_, {}, &Value::integer);
  } else {
    std::ranges::sort(sorted_);
  }
  bits_.resize(std::bit_ceil((sorted_.size() * kBitsPerKey / 64) + 1));
  shift_ = std::countl_zero(bits_.size() * 64) + 1;
  for (const ArrayPtr& array : keys)
    ForEachHash(*array,
                [&](int64_t, uint64_t hash) { bits_[hash >> shift_ >> 6] |= uint64_t{1} << (hash >> shift_ & 63); });
}

bool KeySet::MayHoldAny(const ValueRange& range) const {
  if (has_null_ && range.may_have_nulls) return true;
  const auto first = range.min.is_null() ? sorted_.begin() : std::ranges::lower_bound(sorted_, range.min);
  if (first == sorted_.end() || !range.may_have_values) return false;
  return range.max.is_null() || *first <= range.max ||
         (range.max_is_prefix && first->text().starts_with(range.max.text()));
}

std::vector<int32_t> KeySet::Select(const arrow::Array& column) const {
  std::vector<int32_t> rows;
  const bool takes_nulls = has_null_ && column.null_count() > 0;
  ForEachHash(column, [&, bits = bits_.data(), shift = shift_](int64_t row, uint64_t hash) {
    if ((bits[hash >> shift >> 6] >> (hash >> shift & 63) & 1) != 0 || (takes_nulls && column.IsNull(row)))
      rows.push_back(static_cast<int32_t>(row));
  });
  return rows;
}

}  // namespace lakeload
