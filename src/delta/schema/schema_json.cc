#include "delta/schema/schema_json.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "delta/schema/column_metadata.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDepth = 256;
constexpr auto kDefaultKey = "CURRENT_DEFAULT";
constexpr auto kTypeChangesKey = "delta.typeChanges";
constexpr std::string_view kInvalidSchema = "DELTA_INVALID_SCHEMA";

struct NamedKind {
  std::string_view name;
  TypeKind kind;
};

constexpr std::array<NamedKind, 16> kSimpleTypes = {{
    {"void", TypeKind::kNull},
    {"boolean", TypeKind::kBoolean},
    {"byte", TypeKind::kByte},
    {"short", TypeKind::kShort},
    {"integer", TypeKind::kInt},
    {"long", TypeKind::kLong},
    {"float", TypeKind::kFloat},
    {"double", TypeKind::kDouble},
    {"string", TypeKind::kString},
    {"binary", TypeKind::kBinary},
    {"variant", TypeKind::kVariant},
    {"date", TypeKind::kDate},
    {"timestamp_ntz", TypeKind::kTimestampNtz},
    {"timestamp", TypeKind::kTimestamp},
    {"interval year to month", TypeKind::kYearMonthInterval},
    {"interval day to second", TypeKind::kDayTimeInterval},
}};

std::string TypeToJson(const DataType& type) {
  const Schema& children = type.children();
  switch (type.kind()) {
    case TypeKind::kDecimal: return JsonString(type.ToSimpleString());
    case TypeKind::kStruct: return SchemaToJson(children);
    case TypeKind::kArray:
      return Format(R"({{"type":"array","elementType":{},"containsNull":{}}})", TypeToJson(children[0].type),
                    children[0].nullable);
    case TypeKind::kMap:
      return Format(R"({{"type":"map","keyType":{},"valueType":{},"valueContainsNull":{}}})",
                    TypeToJson(children[0].type), TypeToJson(children[1].type), children[1].nullable);
    default: return JsonString(std::ranges::find(kSimpleTypes, type.kind(), &NamedKind::kind)->name);
  }
}

// `path` leads from the nearest field to the type, through arrays and maps.
DataType Widen(const DataType& type, const DataType& wider, const std::string& path, Json& changes) {
  if (!type.IsNested()) {
    if (type == wider) return type;
    changes.push_back({{"fromType", Json::parse(TypeToJson(type))}, {"toType", Json::parse(TypeToJson(wider))}});
    if (!path.empty()) changes.back()["fieldPath"] = path;
    return wider;
  }
  Schema children = type.children();
  for (size_t i = 0; i < children.size(); ++i) {
    Field& child = children[i];
    if (type.Is(TypeKind::kStruct)) {
      WidenField(child, wider.children()[i].type);
    } else {
      child.type =
          Widen(child.type, wider.children()[i].type, path.empty() ? child.name : path + "." + child.name, changes);
    }
  }
  return type.WithChildren(std::move(children));
}

std::optional<DataType> ParseDecimal(std::string_view name) {
  constexpr std::string_view kPrefix = "decimal(";
  if (!name.starts_with(kPrefix) || !name.ends_with(')')) return std::nullopt;
  const auto parts = Split(name.substr(kPrefix.size(), name.size() - kPrefix.size() - 1), ',');
  if (parts.size() != 2) return std::nullopt;
  const auto precision = ParseCount(Trim(parts[0]));
  const auto scale = ParseCount(Trim(parts[1]));
  if (!precision || !scale || *precision < 1 || *precision > kMaxDecimalPrecision || *scale > *precision) {
    return std::nullopt;
  }
  return DataType::Decimal(static_cast<int>(*precision), static_cast<int>(*scale));
}

Result<DataType> TypeFromJson(const Json& json, int depth) {
  if (depth > kMaxDepth) return Fail(kInvalidSchema, "The schema nests more than {} levels deep.", kMaxDepth);
  const auto name = (json.is_string() ? json : json.at("type")).get<std::string>();
  const auto child = [&](const Json& parent, const char* key) { return TypeFromJson(parent.at(key), depth + 1); };

  if (const auto* simple = std::ranges::find(kSimpleTypes, name, &NamedKind::name); simple != kSimpleTypes.end()) {
    return simple->kind;
  }
  if (const std::optional<DataType> decimal = ParseDecimal(name)) return *decimal;
  if (name == "array") return DataType::Array(TRY(child(json, "elementType")), json.at("containsNull").get<bool>());
  if (name == "map") {
    DataType key = TRY(child(json, "keyType"));
    return DataType::Map(std::move(key), TRY(child(json, "valueType")), json.at("valueContainsNull").get<bool>());
  }
  if (name != "struct") {
    return Fail("DELTA_UNSUPPORTED_DATA_TYPES", "A column has the type {}, which Lakeload lacks.", Quoted(name));
  }
  Schema fields;
  for (const Json& member : json.at("fields")) {
    DataType type = TRY(child(member, "type"));
    Field& field =
        fields.emplace_back(member.at("name").get<std::string>(), std::move(type), member.at("nullable").get<bool>());
    const Json metadata = member.value("metadata", Json());
    for (const auto& [key, value] : metadata.items()) field.metadata[key] = value.dump();
  }
  return DataType::Struct(std::move(fields));
}

}  // namespace

std::string SchemaToJson(const Schema& schema) {
  std::vector<std::string> fields;
  for (const Field& field : schema) {
    std::vector<std::string> metadata;
    metadata.reserve(field.metadata.size());
    for (const auto& [key, json] : field.metadata) metadata.push_back(JsonString(key) + ":" + json);
    fields.push_back(Format(R"({{"name":{},"type":{},"nullable":{},"metadata":{{{}}}}})", JsonString(field.name),
                            TypeToJson(field.type), field.nullable, Join(metadata, ",")));
  }
  return Format(R"({{"type":"struct","fields":[{}]}})", Join(fields, ","));
}

Result<Schema> SchemaFromJson(std::string_view json) {
  return Catching(kInvalidSchema, "The schema is malformed", [&]() -> Result<Schema> {
    const DataType type = TRY(TypeFromJson(Json::parse(json), 0));
    if (!type.Is(TypeKind::kStruct)) return Fail(kInvalidSchema, "The schema is {}, not a struct.", type.ToSql());
    return type.children();
  });
}

void WidenField(Field& field, const DataType& wider) {
  Json changes =
      field.metadata.contains(kTypeChangesKey) ? Json::parse(field.metadata[kTypeChangesKey]) : Json::array();
  field.type = Widen(field.type, wider, "", changes);
  if (!changes.empty()) field.metadata[kTypeChangesKey] = changes.dump();
}

void ForgetWidening(Field& field) {
  field.metadata.erase(kTypeChangesKey);
  if (!field.type.IsNested()) return;
  Schema children = field.type.children();
  for (Field& child : children) ForgetWidening(child);
  field.type = field.type.WithChildren(std::move(children));
}

std::optional<std::string> CommentOf(const Field& field) { return MetadataText(field, "comment"); }

std::optional<std::string> DefaultTextOf(const Field& field) { return MetadataText(field, kDefaultKey); }

void SetDefaultText(Field& field, const std::optional<std::string>& sql) {
  field.metadata.erase(kDefaultKey);
  if (sql) field.metadata[kDefaultKey] = JsonString(*sql);
}

void SetComment(Field& field, std::string_view comment) { field.metadata["comment"] = JsonString(comment); }

}  // namespace lakeload
