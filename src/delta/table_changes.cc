#include "delta/table_changes.h"

#include "base/random.h"
#include "delta/clustering.h"
#include "delta/data_files.h"
#include "delta/log/log_segment.h"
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

// `replaced` is null for version 0.
Result<Changes> Definition(const Snapshot* replaced, const TableDefinition& definition, std::vector<AddFile> files,
                           Clock& clock) {
  Metadata metadata = TRY(MetadataOf(definition, clock));
  Changes changes{.operation = Format("CREATE{} TABLE{}", replaced != nullptr ? " OR REPLACE" : "",
                                      definition.selected_rows ? " AS SELECT" : ""),
                  .parameters = HistoryParameters(metadata, definition.is_managed),
                  .metrics = definition.selected_rows ? WriteMetrics(files, *definition.selected_rows) : Properties(),
                  .adds = std::move(files),
                  .metadata = std::move(metadata)};
  if (const std::optional<TableImport>& imported = definition.imported) {
    changes.operation = imported->operation;
    changes.parameters = imported->parameters;
    changes.metrics = imported->metrics;
    if (imported->write_ledger) changes.txns = TRY(imported->write_ledger(replaced, changes.metadata->id));
  }
  return changes;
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
  if (metadata.configuration.contains(kClusteringProperty)) TRY(ClusteringDomain(metadata));
  return WithMappedColumns(std::move(metadata));
}

Properties WriteMetrics(std::span<const AddFile> files, int64_t rows) {
  return {{"numFiles", std::to_string(files.size())},
          {"numOutputRows", std::to_string(rows)},
          {"numOutputBytes", std::to_string(TotalBytes(files))}};
}

Result<bool> CreateTable(Env env, const std::string& location, const TableDefinition& definition,
                         std::vector<AddFile> files) {
  // No load history is written for a commit that cannot land.
  if (definition.imported && TRY(FindLogSegment(env.storage, location, std::nullopt))) return false;
  const Changes changes = TRY(Definition(nullptr, definition, std::move(files), env.clock));
  const CommitOutcome outcome = TRY(TryFirstCommit(env, location, changes));
  if (outcome == CommitOutcome::kUnknown) return UnknownOutcomeFailure(location, 0);
  return outcome == CommitOutcome::kCommitted;
}

Result<Changes> ReplacementOf(const Snapshot& table, const TableDefinition& definition, std::vector<AddFile> files) {
  Changes changes = TRY(Definition(&table, definition, std::move(files), table.env().clock));
  // The domain would outlast the columns that it names.
  if (HasClusteringFeature(table.protocol()))
    changes.metadata->configuration.emplace(kClusteringProperty, ClusteringToJson({}));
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
