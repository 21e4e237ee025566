#include "formats/map_keys.h"

#include <absl/container/flat_hash_set.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>

#include <algorithm>

#include "base/text.h"
#include "types/text/value_text.h"

namespace lakeload {

std::optional<Value> FindEqualText(std::span<const std::string_view> keys) {
  // Most maps are too small for hashing to pay.
  constexpr size_t kMostCompared = 16;
  if (keys.size() <= kMostCompared) {
    for (size_t i = 1; i < keys.size(); ++i) {
      if (std::ranges::contains(keys.first(i), keys[i])) return keys[i];
    }
    return std::nullopt;
  }
  absl::flat_hash_set<std::string_view> seen(keys.size());
  for (const std::string_view key : keys) {
    if (!seen.insert(key).second) return key;
  }
  return std::nullopt;
}

EqualKeyFinder::EqualKeyFinder(const std::shared_ptr<arrow::ArrayData>& keys) : keys_(arrow::MakeArray(keys)) {}

std::optional<Value> EqualKeyFinder::Find(int64_t begin, int64_t end) {
  if (end - begin < 2) return std::nullopt;
  if (keys_->type_id() == arrow::Type::STRING && keys_->null_count() == 0) {
    texts_.clear();
    for (int64_t i = begin; i < end; ++i) texts_.push_back(static_cast<const arrow::StringArray&>(*keys_).GetView(i));
    return FindEqualText(texts_);
  }
  values_.clear();
  for (int64_t i = begin; i < end; ++i) {
    if (keys_->IsValid(i)) values_.push_back(ValueAt(*keys_, i));
  }
  std::ranges::sort(values_);
  const auto equal = std::ranges::adjacent_find(values_);
  return equal == values_.end() ? std::nullopt : std::optional(*equal);
}

std::string ExplainEqualKeys(const Value& key, const DataType& type, const TimeZone& zone) {
  return Format("the map has the key {} twice{}.", Quoted(ValueToText(key, type, zone)),
                type.Is(TypeKind::kString) ? "" : Format(", once its keys are {}", type.ToSql()));
}

}  // namespace lakeload
