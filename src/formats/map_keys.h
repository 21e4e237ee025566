#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrays.h"
#include "types/time_zone.h"

// A map with two equal keys does not fit: engines disagree on which counts, and some cannot read the file at all.

namespace lakeload {

/// A text that occurs twice.
std::optional<Value> FindEqualText(std::span<const std::string_view> keys);

/// Over the keys of many maps, which have the type that they are stored in.
class EqualKeyFinder {
 public:
  explicit EqualKeyFinder(const std::shared_ptr<arrow::ArrayData>& keys);

  /// A key, but NULL, that occurs twice among these.
  std::optional<Value> Find(int64_t begin, int64_t end);

 private:
  ArrayPtr keys_;
  std::vector<std::string_view> texts_;
  std::vector<Value> values_;
};

std::string ExplainEqualKeys(const Value& key, const DataType& type, const TimeZone& zone);

}  // namespace lakeload
