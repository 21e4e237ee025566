#include "delta/schema/later_columns.h"

#include <algorithm>

#include "delta/schema/column_mapping.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "types/merge.h"

namespace lakeload {
namespace {

// Fields are matched by their physical names, which a rename keeps.
Schema InEarlierTypes(Schema later, const Schema& earlier) {
  for (Field& field : later) {
    const auto held = std::ranges::find(earlier, PhysicalName(field), PhysicalName);
    if (held == earlier.end()) continue;
    const bool is_alike = field.type.IsNested() && field.type.kind() == held->type.kind();
    field.type =
        is_alike ? field.type.WithChildren(InEarlierTypes(field.type.children(), held->type.children())) : held->type;
  }
  return later;
}

}  // namespace

Result<Snapshot> WithLaterColumns(const Snapshot& earlier, const Snapshot& later) {
  if (MappingOf(later) == ColumnMapping::kNone) {
    return earlier.WithSchema(
        WithNewFields(DataType::Struct(earlier.schema()), DataType::Struct(later.schema())).children());
  }
  Metadata metadata = earlier.metadata();
  metadata.schema_json = SchemaToJson(InEarlierTypes(later.schema(), earlier.schema()));
  metadata.partition_columns = later.metadata().partition_columns;
  metadata.configuration[kMappingModeProperty] = later.metadata().configuration.at(kMappingModeProperty);
  return earlier.WithMetadata(std::move(metadata));
}

}  // namespace lakeload
