#include "delta/statistics/statistics.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "delta/log/iso_time.h"
#include "delta/properties.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

constexpr size_t kTextBoundCodePoints = 32;
constexpr int64_t kDefaultIndexedColumns = 32;

enum class Side : uint8_t { kMin, kMax };

std::optional<std::string> TextBound(std::string_view text, Side side) {
  const std::string_view valid = text.substr(0, FindInvalidUtf8(text).value_or(text.size()));
  const auto* bytes = reinterpret_cast<const uint8_t*>(valid.data());
  std::vector<UChar32> prefix;
  size_t end = 0;
  while (end < valid.size() && prefix.size() < kTextBoundCodePoints) {
    UChar32 code_point = 0;
    U8_NEXT_UNSAFE(bytes, end, code_point);
    prefix.push_back(code_point);
  }
  // A prefix sorts before the text that it was cut from, so as a maximum it has to go up by one.
  if (side == Side::kMax && (end < text.size() || text.size() >= kStatisticsTextBytes)) {
    constexpr UChar32 kLastCodePoint = 0x10FFFF;
    constexpr UChar32 kAfterSurrogates = 0xE000;
    while (!prefix.empty() && prefix.back() == kLastCodePoint) prefix.pop_back();
    if (prefix.empty()) return std::nullopt;
    prefix.back() = U_IS_SURROGATE(prefix.back() + 1) ? kAfterSurrogates : prefix.back() + 1;
  }
  std::string bound;
  for (const UChar32 code_point : prefix) AppendUtf8(code_point, bound);
  return bound;
}

// Readers expect whole milliseconds.
std::optional<std::string> TimestampBound(int64_t micros, const DataType& type, Side side) {
  const int64_t millis = FloorDiv(micros, 1000) + (side == Side::kMax && micros % 1000 != 0 ? 1 : 0);
  if (!HasFourDigitYear(FloorDiv(millis, kMicrosPerDay / 1000))) return std::nullopt;
  std::string text = IsoTimestamp(millis * 1000, 'T');
  text.resize(text.size() - 3);
  return type.Is(TypeKind::kTimestamp) ? text + 'Z' : text;
}

// Nothing if no bound can be written that every reader takes in the same way.
std::optional<std::string> BoundJson(const Value& value, const DataType& type, Side side) {
  std::string json;
  if (type.Is(TypeKind::kString) || type.IsTimestamp()) {
    const auto text = type.IsTimestamp() ? TimestampBound(value.integer(), type, side) : TextBound(value.text(), side);
    if (!text) return std::nullopt;
    AppendJsonString(*text, json);
  } else if (type.IsFloating()) {
    // A FLOAT is spelled as a DOUBLE, which is exact whichever readers parse it as.
    AppendValueJson(value, TypeKind::kDouble, {}, json);
  } else {
    if (type.Is(TypeKind::kDate) && !HasFourDigitYear(value.integer())) return std::nullopt;
    AppendValueJson(value, type, {}, json);
  }
  return json;
}

// Builds nested JSON objects from leaves that come in the order of the schema.
class NestedObject {
 public:
  void Add(std::span<const std::string> path, std::string_view value) {
    const auto parents = path.first(path.size() - 1);
    const auto shared = static_cast<size_t>(std::ranges::mismatch(open_, parents).in1 - open_.begin());
    json_.append(open_.size() - shared, '}');
    if (json_.size() > 1) json_ += ',';
    for (size_t i = shared; i < path.size(); ++i) {
      AppendJsonString(path[i], json_);
      json_ += i < parents.size() ? ":{" : ":";
    }
    json_ += value;
    open_ = parents;
  }

  [[nodiscard]] std::string Finish() const { return json_ + std::string(open_.size() + 1, '}'); }

 private:
  std::string json_ = "{";
  std::span<const std::string> open_;
};

std::vector<const ColumnStatistics*> NamedColumns(const ParquetFileSummary& summary, std::string_view list) {
  std::set<std::string> names;
  for (const std::string_view name : Split(list, ',')) names.insert(ToLower(ReplaceAll(Trim(name), "`", "")));
  std::vector<const ColumnStatistics*> columns;
  for (const ColumnStatistics& column : summary.columns) {
    for (size_t length = 1; length <= column.path.size(); ++length) {
      if (!names.contains(ToLower(Join(std::span(column.path).first(length), ".")))) continue;
      columns.push_back(&column);
      break;
    }
  }
  return columns;
}

std::vector<const ColumnStatistics*> IndexedColumns(const ParquetFileSummary& summary, const Properties& properties) {
  if (const auto list = properties.find("delta.dataSkippingStatsColumns"); list != properties.end()) {
    return NamedColumns(summary, list->second);
  }
  // Engines count nested columns differently. Counting a whole struct as one covers what any of them expects.
  const int64_t limit =
      IntegerProperty(properties, "delta.dataSkippingNumIndexedCols").value_or(kDefaultIndexedColumns);
  std::vector<const ColumnStatistics*> columns;
  int64_t count = 0;
  for (const ColumnStatistics& column : summary.columns) {
    if (columns.empty() || columns.back()->path[0] != column.path[0]) ++count;
    if (limit >= 0 && count > limit) break;
    columns.push_back(&column);
  }
  return columns;
}

}  // namespace

bool HasStatistics(const Schema& schema, const std::vector<std::string>& path, const Properties& properties) {
  ParquetFileSummary summary;
  for (const Field& column : schema)
    summary.columns.push_back({EqualsIgnoreCase(column.name, path.at(0)) ? path : std::vector{column.name}});
  return std::ranges::contains(IndexedColumns(summary, properties), path, &ColumnStatistics::path);
}

std::string StatisticsToJson(const ParquetFileSummary& summary, const Properties& properties) {
  // One reader finds no rows in a column that lacks bounds while others have them, so it is all bounds or none.
  std::string only_count = Format(R"({{"numRecords":{}}})", summary.rows);
  const std::vector<const ColumnStatistics*> columns = IndexedColumns(summary, properties);
  if (columns.empty()) return only_count;
  NestedObject minima;
  NestedObject maxima;
  NestedObject nulls;
  for (const ColumnStatistics* column : columns) {
    if (column->has_nan) return only_count;
    nulls.Add(column->path, std::to_string(column->null_count));
    if (column->min.is_null() || column->type.Is(TypeKind::kBoolean) || column->type.Is(TypeKind::kBinary)) continue;
    const std::optional<std::string> min = BoundJson(column->min, column->type, Side::kMin);
    const std::optional<std::string> max = BoundJson(column->max, column->type, Side::kMax);
    if (!min || !max) return only_count;
    minima.Add(column->path, *min);
    maxima.Add(column->path, *max);
  }
  return Format(R"({{"numRecords":{},"minValues":{},"maxValues":{},"nullCount":{}}})", summary.rows, minima.Finish(),
                maxima.Finish(), nulls.Finish());
}

}  // namespace lakeload
