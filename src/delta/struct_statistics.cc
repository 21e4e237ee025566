#include "delta/struct_statistics.h"

#include <vector>

#include "base/text.h"
#include "delta/iso_time.h"
#include "formats/parquet/stored_names.h"
#include "types/value_text.h"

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
  if (type.IsDatetime() && !HasFourDigitYear(FloorDiv(value.integer(), type.IsTimestamp() ? kMicrosPerDay : 1)))
    return std::nullopt;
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
    if (!member) continue;
    AppendJsonString(field.name, members.emplace_back());
    members.back() += ":" + *member;
  }
  return members.empty() ? std::nullopt : std::optional("{" + Join(members, ",") + "}");
}

}  // namespace lakeload
