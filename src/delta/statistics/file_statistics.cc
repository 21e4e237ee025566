#include "delta/statistics/file_statistics.h"

#include <nlohmann/json.hpp>

#include "formats/parquet/stored_names.h"
#include "types/cast.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

const Json* Find(const Json& statistics, const char* section, const std::string& column) {
  const auto values = statistics.find(section);
  if (values == statistics.end() || !values->is_object()) return nullptr;
  const auto value = values->find(column);
  return value == values->end() ? nullptr : &*value;
}

Value ToBound(const Json* bound, const DataType& type) {
  // Decimals pass through a double, here and in some writers.
  constexpr int kDigitsOfADouble = 15;
  if (bound == nullptr || !bound->is_primitive() || bound->is_null() || type.IsNested() || type.Is(TypeKind::kBinary) ||
      type.Is(TypeKind::kVariant) || type.precision() > kDigitsOfADouble) {
    return {};
  }
  if (!bound->is_string() && type.Is(TypeKind::kString)) return {};
  return CastText(bound->is_string() ? bound->get_ref<const std::string&>() : bound->dump(), type, {})
      .value_or(Value());
}

}  // namespace

FileStatistics ReadStatistics(const AddFile& file, const Schema& schema) {
  FileStatistics result{.columns = std::vector<ValueRange>(schema.size())};
  const Json statistics = file.stats ? Json::parse(*file.stats, nullptr, false) : Json();
  if (!statistics.is_object()) return result;
  if (const auto rows = statistics.find("numRecords"); rows != statistics.end() && rows->is_number_integer())
    result.rows = rows->get<int64_t>();
  for (size_t i = 0; i < schema.size(); ++i) {
    const std::string& name = StoredName(schema[i]);
    const DataType& type = schema[i].type;
    const auto& metadata = schema[i].metadata;
    ValueRange& range = result.columns[i];
    // A FLOAT's digits, read as the DOUBLE that its column has become, are not quite its value.
    const auto changes = metadata.find("delta.typeChanges");
    const bool was_float = changes != metadata.end() && changes->second.contains("float");
    if (!was_float) range.min = ToBound(Find(statistics, "minValues", name), type);
    // Writers may overlook NaN, which is the greatest value.
    if (!type.IsFloating()) range.max = ToBound(Find(statistics, "maxValues", name), type);
    // They may also cut a timestamp to milliseconds, and text to a prefix.
    if (type.IsTimestamp() && !range.max.is_null()) range.max = range.max.integer() + 999;
    range.max_is_prefix = type.Is(TypeKind::kString) && !range.max.is_null();
    const Json* nulls = Find(statistics, "nullCount", name);
    if (nulls == nullptr || !nulls->is_number_integer() || type.IsNested()) continue;
    range.may_have_nulls = *nulls != 0;
    range.may_have_values = nulls->get<int64_t>() != result.rows;
  }
  return result;
}

}  // namespace lakeload
