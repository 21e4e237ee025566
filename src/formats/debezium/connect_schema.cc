#include "formats/debezium/connect_schema.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "formats/read_fault.h"
#include "formats/schema_evidence.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;
using Spelling = ConnectField::Spelling;
using enum TypeKind;

constexpr auto kPrimitives = std::to_array<std::pair<std::string_view, TypeKind>>({{"boolean", kBoolean},
                                                                                   {"int8", kByte},
                                                                                   {"int16", kShort},
                                                                                   {"int32", kInt},
                                                                                   {"int64", kLong},
                                                                                   {"float", kFloat},
                                                                                   {"double", kDouble},
                                                                                   {"string", kString},
                                                                                   {"bytes", kBinary}});

struct LogicalType {
  std::string_view name;
  TypeKind kind;
  Spelling spelling;
  int64_t unit_nanos = 0;
};

constexpr auto kLogicalTypes = std::to_array<LogicalType>({
    {"org.apache.kafka.connect.data.Date", kDate, Spelling::kDate},
    {"org.apache.kafka.connect.data.Time", kString, Spelling::kTime, 1'000'000},
    {"org.apache.kafka.connect.data.Timestamp", kTimestamp, Spelling::kLocalTimestamp, 1'000'000},
    {"io.debezium.time.Date", kDate, Spelling::kDate},
    {"io.debezium.time.Time", kString, Spelling::kTime, 1'000'000},
    {"io.debezium.time.MicroTime", kString, Spelling::kTime, 1000},
    {"io.debezium.time.NanoTime", kString, Spelling::kTime, 1},
    {"io.debezium.time.Timestamp", kTimestamp, Spelling::kLocalTimestamp, 1'000'000},
    {"io.debezium.time.MicroTimestamp", kTimestamp, Spelling::kLocalTimestamp, 1000},
    {"io.debezium.time.NanoTimestamp", kTimestamp, Spelling::kLocalTimestamp, 1},
    {"io.debezium.time.IsoDate", kDate, Spelling::kIsoDate},
    {"io.debezium.time.IsoTimestamp", kTimestamp, Spelling::kIsoLocalTimestamp},
    {"io.debezium.time.ZonedTimestamp", kTimestamp, Spelling::kIsoTimestamp},
    {"io.debezium.data.VariableScaleDecimal", kString, Spelling::kVariableDecimal},
});

// One that no DECIMAL holds is kept as text.
void MakeDecimal(const Json& parameters, ConnectField& field) {
  field.spelling = Spelling::kDecimal;
  field.scale = std::stoi(parameters.at("scale").get<std::string>());
  const int precision = std::max({std::stoi(parameters.value("connect.decimal.precision", "38")), field.scale, 1});
  field.type =
      field.scale < 0 || precision > kMaxDecimalPrecision ? kString : DataType::Decimal(precision, field.scale);
}

// Throws where the JSON has another shape.
Result<ConnectField> FieldOf(const Json& schema, int depth) {
  if (depth > kMaxDataNesting) return Fail(kMalformedRecord, "The event's schema nests too deep.");
  ConnectField field{schema.value("field", "")};
  const std::string name = schema.value("name", "");
  const std::string type = schema.at("type").get<std::string>();
  const auto* primitive = std::ranges::find(kPrimitives, type, [](const auto& known) { return known.first; });
  if (const auto* logical = std::ranges::find(kLogicalTypes, name, &LogicalType::name);
      logical != kLogicalTypes.end()) {
    field = {field.name, logical->kind, logical->spelling, 0, logical->unit_nanos};
  } else if (name == "org.apache.kafka.connect.data.Decimal") {
    MakeDecimal(schema.at("parameters"), field);
  } else if (primitive != kPrimitives.end()) {
    field.type = primitive->second;
  } else if (type == "array") {
    field.type = DataType::Array(field.children.emplace_back(TRY(FieldOf(schema.at("items"), depth + 1))).type);
  } else if (type == "map") {
    for (const char* part : {"keys", "values"}) field.children.push_back(TRY(FieldOf(schema.at(part), depth + 1)));
    field.type = DataType::Map(field.children[0].type, field.children[1].type);
  } else if (type == "struct") {
    Schema fields;
    for (const Json& member : schema.at("fields")) {
      const ConnectField& child = field.children.emplace_back(TRY(FieldOf(member, depth + 1)));
      if (child.name.empty() || fields.size() == kMaxColumns || FindField(fields, child.name)) {
        return Fail(kMalformedRecord,
                    "No table can have the event's field {}, as its name is empty or comes twice in some letter case, "
                    "or there are too many. Leave it out with Debezium's column.exclude.list.",
                    QuoteName(child.name));
      }
      fields.push_back({child.name, child.type});
    }
    field.type = DataType::Struct(std::move(fields));
  } else {
    return Fail(kMalformedRecord, "The event's schema has the type {}, which Kafka Connect lacks.", Quoted(type));
  }
  return field;
}

}  // namespace

const ConnectField* ConnectField::Find(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &ConnectField::name);
  return found == children.end() ? nullptr : &*found;
}

Result<ConnectField> ParseConnectSchema(std::string_view json) {
  return Catching(kMalformedRecord, "The event's schema is not Kafka Connect's",
                  [&] { return FieldOf(Json::parse(json), 0); });
}

}  // namespace lakeload
