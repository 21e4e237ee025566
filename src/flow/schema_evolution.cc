#include "flow/schema_evolution.h"

#include "base/text.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"
#include "delta/table_changes.h"
#include "sql/flows.h"
#include "types/merge.h"

namespace lakeload {

SchemaEvolution::SchemaEvolution(Schema& schema, Rules rules) : schema_(schema), rules_(rules) {
  for (size_t i = 0; i < schema.size(); ++i) slots_.emplace(ToLower(schema[i].name), i);
}

std::optional<size_t> SchemaEvolution::Find(std::string_view name) const {
  const auto found = slots_.find(ToLower(name));
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

bool SchemaEvolution::MayGrow(std::string_view name) const {
  return rules_.may_grow || name.starts_with(kHiddenPrefix);
}

Result<size_t> SchemaEvolution::Take(const std::string& name) {
  if (!Find(name) && !MayGrow(name))
    return Mismatch(Format("column {}.{}", QuoteName(name), Suggestion(name, FieldNames(schema_))));
  const auto [entry, is_new] = slots_.try_emplace(ToLower(name), schema_.size());
  if (is_new) schema_.push_back({name});
  if (taken_.insert(entry->second).second) return entry->second;
  return Fail("COLUMN_ALREADY_EXISTS",
              "The column {} is selected twice. Rename one with AS, or leave it out of * with EXCEPT.",
              QuoteName(name));
}

Status SchemaEvolution::Grow(size_t slot, const DataType& given) {
  Field& column = schema_[slot];
  if (rules_.widens && rules_.may_grow) WidenField(column, Widened(column.type, given));
  const DataType grown = column.type.Is(TypeKind::kNull) ? VoidAsString(given) : WithNewFields(column.type, given);
  if (grown != column.type && !MayGrow(column.name))
    return Mismatch(Format("fields in {}, which is {} there.", QuoteName(column.name), given.ToSql()));
  column.type = grown;
  return {};
}

Failure SchemaEvolution::Mismatch(std::string_view what) const {
  if (rules_.is_copy_into) {
    return Fail("COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE",
                "The table lacks the source's {} To add columns, use COPY_OPTIONS ('mergeSchema' = 'true'); "
                "to leave them out or rename them, use a SELECT.",
                what);
  }
  return Fail("DELTA_METADATA_MISMATCH",
              "The table lacks the stream's {} To add columns, set the writer's option mergeSchema "
              "to 'true', or declare them in a streaming table; or leave them out of the query.",
              what);
}

Result<Metadata> EvolvedMetadata(Metadata metadata, const Schema& schema, const std::vector<std::string>& partition_by,
                                 bool widens, Clock& clock) {
  const Schema before = TRY(SchemaFromJson(metadata.schema_json));
  if (schema == before) return WithMappedColumns(std::move(metadata));
  const std::string widening = "delta.enableTypeWidening";
  if (before.empty()) {
    metadata.partition_columns =
        TRY(MetadataOf({.schema = schema, .partition_columns = partition_by}, clock)).partition_columns;
    if (widens) metadata.configuration.emplace(widening, "true");
  }
  for (size_t i = 0; i < before.size(); ++i) {
    if (Widened(before[i].type, schema[i].type) == before[i].type ||
        BooleanProperty(metadata.configuration, widening) == true)
      continue;
    return Fail("DELTA_UNSUPPORTED_TYPE_CHANGE_IN_SCHEMA",
                "The column {} has to become {}. Allow that with ALTER TABLE ... SET TBLPROPERTIES ('{}' = 'true'); "
                "some readers then cannot open the table.",
                QuoteName(schema[i].name), schema[i].type.ToSql(), widening);
  }
  TRY(ValidateSchema(schema, metadata.partition_columns));
  metadata.schema_json = SchemaToJson(schema);
  return WithMappedColumns(std::move(metadata));
}

}  // namespace lakeload
