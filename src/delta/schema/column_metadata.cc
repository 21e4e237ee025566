#include "delta/schema/column_metadata.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr auto kGenerationKey = "delta.generationExpression";
constexpr auto kHighWaterMarkKey = "delta.identity.highWaterMark";

Json Parse(const std::string& text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

std::optional<int64_t> MetadataInteger(const Field& field, const std::string& key) {
  const Json json = Parse(MetadataText(field, key).value_or(""));
  return json.is_number_integer() ? std::optional(json.get<int64_t>()) : std::nullopt;
}

void CollectInvariants(const Schema& fields, const std::string& parent, Properties& invariants) {
  for (const Field& field : fields) {
    if (const std::optional<std::string> text = MetadataText(field, "delta.invariants")) {
      const Json json = Parse(*text);
      const Json::json_pointer sql("/expression/expression");
      invariants[parent + field.name] =
          json.contains(sql) && json[sql].is_string() ? json[sql].get<std::string>() : *text;
    }
    CollectInvariants(field.type.children(), parent + field.name + ".", invariants);
  }
}

}  // namespace

std::optional<std::string> MetadataText(const Field& field, const std::string& key) {
  const auto found = field.metadata.find(key);
  if (found == field.metadata.end()) return std::nullopt;
  const Json json = Parse(found->second);
  return json.is_string() ? json.get<std::string>() : found->second;
}

std::optional<std::string> GenerationOf(const Field& field) { return MetadataText(field, kGenerationKey); }

void SetGeneration(Field& field, std::string_view sql) { field.metadata[kGenerationKey] = JsonString(sql); }

std::string PhysicalName(const Field& field) {
  return MetadataText(field, "delta.columnMapping.physicalName").value_or(field.name);
}

std::optional<Identity> IdentityOf(const Field& field) {
  if (!field.metadata.contains("delta.identity.start")) return std::nullopt;
  return Identity{.start = MetadataInteger(field, "delta.identity.start").value_or(1),
                  .step = MetadataInteger(field, "delta.identity.step").value_or(1),
                  .high_water_mark = MetadataInteger(field, kHighWaterMarkKey),
                  .allows_explicit = MetadataText(field, "delta.identity.allowExplicitInsert") == "true"};
}

void SetHighWaterMark(Field& field, int64_t value) { field.metadata[kHighWaterMarkKey] = std::to_string(value); }

void ClearHighWaterMark(Field& field) { field.metadata.erase(kHighWaterMarkKey); }

bool IsComputed(const Field& field) { return GenerationOf(field) || IdentityOf(field); }

Properties InvariantsOf(const Schema& schema) {
  Properties invariants;
  CollectInvariants(schema, "", invariants);
  return invariants;
}

}  // namespace lakeload
