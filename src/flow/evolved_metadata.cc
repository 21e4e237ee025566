#include "flow/evolved_metadata.h"

#include "base/text.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"
#include "delta/table_changes.h"
#include "types/merge.h"

namespace lakeload {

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
