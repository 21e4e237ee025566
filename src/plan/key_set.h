#pragma once

#include <vector>

#include "delta/statistics/file_statistics.h"
#include "types/arrays.h"

namespace lakeload {

/// The values that one column has in a batch of changes. A scan that is joined with that batch uses it to pass over
/// files, and to drop nearly all other rows before they reach the engine.
class KeySet {
 public:
  /// The type is neither nested nor floating.
  KeySet(const DataType& type, std::span<const ArrayPtr> keys);

  [[nodiscard]] bool MayHoldAny(const ValueRange& range) const;
  /// The indices of the rows that may have one of the keys.
  [[nodiscard]] std::vector<int32_t> Select(const arrow::Array& column) const;

 private:
  std::vector<Value> sorted_;
  bool has_null_ = false;
  // A Bloom filter, with one bit for each key.
  std::vector<uint64_t> bits_;
  int shift_ = 0;
};

}  // namespace lakeload
