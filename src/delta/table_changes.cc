#include "delta/table_changes.h"

#include <algorithm>

#include "base/random.h"
#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"

namespace lakeload {
namespace {

Properties HistoryParameters(const Metadata& metadata, bool is_managed) {
  Properties parameters = {{"isManaged", is_managed ? "true" : "false"},
                           {"partitionBy", TextsToJson(metadata.partition_columns)},
                           {"properties", PropertiesToJson(metadata.configuration)}};
  if (metadata.description) parameters["description"] = *metadata.description;
  return parameters;
}

Result<Changes> Definition(std::string operation, const TableDefinition& definition, std::vector<AddFile> files,
                           Clock& clock) {
  Metadata metadata = TRY(MetadataOf(definition, clock));
  return Changes{.operation = std::move(operation) + (definition.selected_rows ? " AS SELECT" : ""),
                 .parameters = HistoryParameters(metadata, definition.is_managed),
                 .metrics = definition.selected_rows ? WriteMetrics(files, *definition.selected_rows) : Properties(),
                 .adds = std::move(files),
                 .metadata = std::move(metadata)};
}

}  // namespace

Result<Metadata> MetadataOf(const TableDefinition& definition, Clock& clock) {
  const Schema& schema = definition.schema;
  TRY(CheckNoNewVoid(schema, {}));
  TRY(ValidateSchema(schema, definition.partition_columns));
  Metadata metadata{.id = NewUuid(),
                    .description = definition.comment,
                    .schema_json = SchemaToJson(schema),
                    .created_time = clock.NowMillis()};
  metadata.configuration = TRY(NormalizeProperties(definition.properties));
  for (const std::string& name : definition.partition_columns) {
    metadata.partition_columns.push_back(schema[FindField(schema, name).value()].name);
  }
  return WithMappedColumns(std::move(metadata));
}

Properties WriteMetrics(std::span<const AddFile> files, int64_t rows) {
  return {{"numFiles", std::to_string(files.size())},
          {"numOutputRows", std::to_string(rows)},
          {"numOutputBytes", std::to_string(TotalBytes(files))}};
}

Result<bool> CreateTable(Env env, const std::string& location, const TableDefinition& definition,
                         std::vector<AddFile> files) {
  const Changes changes = TRY(Definition("CREATE TABLE", definition, std::move(files), env.clock));
  const CommitOutcome outcome = TRY(TryFirstCommit(env, location, changes));
  if (outcome == CommitOutcome::kUnknown) return UnknownOutcomeFailure(location, 0);
  return outcome == CommitOutcome::kCommitted;
}

Result<Changes> ReplacementOf(const Snapshot& table, const TableDefinition& definition, std::vector<AddFile> files) {
  if (std::ranges::contains(TableFeatures(table.protocol()), "clustering")) {
    return Fail("DELTA_UNSUPPORTED_FEATURES_FOR_WRITE",
                "Lakeload cannot replace a table that uses clustering. Use INSERT OVERWRITE, or drop the table.");
  }
  Changes changes = TRY(Definition("CREATE OR REPLACE TABLE", definition, std::move(files), table.env().clock));
  changes.removes = TRY(RemoveAllFiles(table));
  return changes;
}

Result<std::vector<RemoveFile>> RemoveAllFiles(const Snapshot& table) {
  const int64_t now = table.env().clock.NowMillis();
  std::vector<RemoveFile> removes;
  for (const AddFile& file : TRY(table.Files())) removes.push_back(MakeRemoveFile(file, now));
  return removes;
}

Result<std::optional<Changes>> TruncationOf(const Snapshot& table) {
  Changes changes{.operation = "TRUNCATE", .removes = TRY(RemoveAllFiles(table))};
  if (changes.removes.empty()) return std::nullopt;
  changes.metrics["numRemovedFiles"] = std::to_string(changes.removes.size());
  return changes;
}

}  // namespace lakeload
