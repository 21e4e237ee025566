#include "delta/statistics/struct_statistics.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "base/text.h"
#include "delta/log/iso_time.h"
#include "formats/parquet/stored_names.h"
#include "types/cast.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

Schema Leaves(const Schema& schema, bool are_counts) {
  Schema fields;
  for (const Field& field : schema) {
    const DataType& type = field.type;
    if (type.Is(TypeKind::kStruct)) {
      Schema inner = Leaves(type.children(), are_counts);
      if (!inner.empty()) fields.push_back({StoredName(field), DataType::Struct(std::move(inner))});
    } else if (are_counts || type.IsNumeric() || type.IsDatetime() || type.Is(TypeKind::kString)) {
      fields.push_back({StoredName(field), are_counts ? TypeKind::kLong : type});
    }
  }
  return fields;
}

// The parser would pass a DECIMAL's digits through a double.
std::string WithNumbersQuoted(std::string_view json) {
  std::string quoted;
  bool in_string = false;
  while (!json.empty()) {
    const bool is_number = !in_string && (IsDigit(json[0]) || json[0] == '-');
    const size_t length = is_number ? json.find_first_not_of("+-.0123456789Ee") : (json[0] == '\\' ? 2 : 1);
    const std::string_view token = json.substr(0, length);
    if (token == "\"") in_string = !in_string;
    quoted += is_number ? Format(R"("{}")", token) : std::string(token);
    json.remove_prefix(token.size());
  }
  return quoted;
}

Value FromJson(const nlohmann::json& json, const DataType& type) {
  if (!type.Is(TypeKind::kStruct)) {
    if (json.is_boolean() && type.Is(TypeKind::kBoolean)) return json.get<bool>();
    return json.is_string() ? CastText(json.get_ref<const std::string&>(), type, {}).value_or(Value()) : Value();
  }
  if (!json.is_object()) return {};
  Value::Items items;
  for (const Field& field : type.children())
    items.push_back(json.contains(field.name) ? FromJson(json[field.name], field.type) : Value());
  return Value(std::move(items));
}

}  // namespace

DataType StructStatisticsType(const Schema& schema) {
  Schema fields = {{"numRecords", TypeKind::kLong}};
  for (const std::string name : {"minValues", "maxValues", "nullCount"}) {
    Schema leaves = Leaves(schema, name == "nullCount");
    if (!leaves.empty()) fields.push_back({name, DataType::Struct(std::move(leaves))});
  }
  fields.push_back({"tightBounds", TypeKind::kBoolean});
  return DataType::Struct(std::move(fields));
}

std::optional<std::string> StructStatisticsToJson(const Value& value, const DataType& type) {
  if (value.is_null()) return std::nullopt;
  if (type.IsDatetime() && !HasFourDigitYear(value, type)) return std::nullopt;
  if (type.IsTimestamp())
    return Format(R"("{}{}")", IsoTimestamp(value.integer(), 'T'), type.Is(TypeKind::kTimestamp) ? "Z" : "");
  std::string json;
  if (!type.Is(TypeKind::kStruct)) {
    AppendValueJson(value, type.IsFloating() ? TypeKind::kDouble : type, {}, json);
    return json;
  }
  std::vector<std::string> members;
  for (size_t i = 0; const Field& field : type.children()) {
    const std::optional<std::string> member = StructStatisticsToJson(value.items()[i++], field.type);
    if (member) members.push_back(JsonString(field.name) + ':' + *member);
  }
  return members.empty() ? std::nullopt : std::optional("{" + Join(members, ",") + "}");
}

Value StructStatisticsFromJson(const std::optional<std::string>& stats, const DataType& type) {
  return FromJson(nlohmann::json::parse(WithNumbersQuoted(stats.value_or("")), nullptr, /*allow_exceptions=*/false),
                  type);
}

}  // namespace lakeload
