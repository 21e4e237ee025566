#include "delta/schema/column_mapping.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "delta/change_feed.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "formats/parquet/stored_names.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr auto kNameKey = "delta.columnMapping.physicalName";
constexpr auto kIdKey = "delta.columnMapping.id";

// Calls `edit(field, its namesake in other or null)` for the columns and struct fields, outer ones first. The parts of
// arrays and maps are not mapped.
template <typename Edit>
Schema EditFields(Schema fields, const Schema& other, const Edit& edit, bool are_mapped = true) {
  for (Field& field : fields) {
    const std::optional<size_t> slot = FindField(other, field.name);
    if (are_mapped) edit(field, slot ? &other[*slot] : nullptr);
    if (!field.type.IsNested()) continue;
    field.type = field.type.WithChildren(EditFields(
        field.type.children(), slot ? other[*slot].type.children() : Schema(), edit, field.type.Is(TypeKind::kStruct)));
  }
  return fields;
}

std::optional<int64_t> IdOf(const Field& field) { return ParseCount(MetadataText(field, kIdKey).value_or("")); }

Result<Schema> Marked(const Schema& schema, bool with_ids) {
  std::optional<std::string> unmapped;
  Schema marked = EditFields(schema, {}, [&](Field& field, const Field*) {
    const std::optional<std::string> name = MetadataText(field, kNameKey);
    if (!name && field.name == kChangeTypeColumn) return;
    const int64_t id = IdOf(field).value_or(INT64_MAX);
    if (!name || (with_ids && id > INT32_MAX)) unmapped = field.name;
    field.metadata[kStoredNameKey] = name.value_or("");
    if (with_ids) field.metadata[kStoredIdKey] = std::to_string(id);
  });
  if (!unmapped) return marked;
  return Fail("DELTA_INVALID_SCHEMA", "The table uses columnMapping, but its field {} has no physical name or no id.",
              QuoteName(*unmapped));
}

}  // namespace

ColumnMapping MappingOf(const Properties& properties) {
  const auto mode = properties.find(kMappingModeProperty);
  if (mode == properties.end() || EqualsIgnoreCase(mode->second, "none")) return ColumnMapping::kNone;
  return EqualsIgnoreCase(mode->second, "id") ? ColumnMapping::kId : ColumnMapping::kName;
}

ColumnMapping MappingOf(const Snapshot& table) {
  const Protocol& protocol = table.protocol();
  const bool has_feature =
      protocol.min_reader_version == 2 || std::ranges::contains(TableFeatures(protocol), "columnMapping");
  return has_feature ? MappingOf(table.metadata().configuration) : ColumnMapping::kNone;
}

Result<Schema> SchemaToRead(const Snapshot& table) {
  const ColumnMapping mapping = MappingOf(table);
  return mapping == ColumnMapping::kNone ? table.schema() : Marked(table.schema(), mapping == ColumnMapping::kId);
}

Result<Schema> SchemaToWrite(const Schema& schema, const Properties& properties) {
  return MappingOf(properties) == ColumnMapping::kNone ? schema : Marked(schema, /*with_ids=*/true);
}

Schema WithoutMapping(const Schema& schema) {
  return EditFields(schema, {}, [](Field& field, const Field*) {
    for (const char* key : {kNameKey, kIdKey}) field.metadata.erase(key);
  });
}

std::string PartitionKey(const Schema& schema, const std::string& column) {
  const Field& field = schema[FindField(schema, column).value_or(0)];
  return field.metadata.contains(kStoredNameKey) ? StoredName(field) : column;
}

Result<Metadata> WithMappedColumns(Metadata metadata, const Schema& before) {
  if (MappingOf(metadata.configuration) == ColumnMapping::kNone) return metadata;
  const Schema schema = TRY(SchemaFromJson(metadata.schema_json));
  int64_t last_id = IntegerProperty(metadata.configuration, kMaxColumnIdProperty).value_or(0);
  for (const Schema* each : {&schema, &before})
    EditFields(*each, {}, [&](Field& field, const Field*) { last_id = std::max(last_id, IdOf(field).value_or(0)); });
  if (last_id > INT32_MAX) return Fail("DELTA_INVALID_SCHEMA", "{} is too high.", kMaxColumnIdProperty);

  bool has_changed = false;
  const Schema mapped = EditFields(schema, before, [&](Field& field, const Field* old) {
    if (field.metadata.contains(kNameKey)) return;
    has_changed = true;
    field.metadata[kNameKey] =
        JsonString(old != nullptr ? MetadataText(*old, kNameKey).value_or(old->name) : "col-" + NewUuid());
    const std::optional<int64_t> id = old != nullptr ? IdOf(*old) : std::nullopt;
    field.metadata[kIdKey] = std::to_string(id ? *id : ++last_id);
  });
  if (has_changed) metadata.schema_json = SchemaToJson(mapped);
  metadata.configuration[kMaxColumnIdProperty] = std::to_string(last_id);
  return metadata;
}

}  // namespace lakeload
