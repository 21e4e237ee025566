#include "commands/tables/clone.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "commands/flows/definition.h"
#include "commands/tables/attempt.h"
#include "delta/clustering.h"
#include "delta/data_files.h"
#include "delta/deletion_vector.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "formats/parquet/reader.h"
#include "ledger/clone.h"
#include "plan/changes/table_rules.h"
#include "sql/secret_text.h"
#include "storage/path.h"

namespace lakeload {
namespace {

// Not those that are about the source's own log or query, nor those that a new table could not be given.
bool IsInherited(const std::string& key, const std::string& value) {
  return !key.starts_with("delta.rowTracking.") && key != kProtectedVersionProperty && !IsReservedProperty(key) &&
         !IsSecretProperty(key, value) && NormalizeProperties({{key, value}}) && CheckFeaturesInUse({{key, value}});
}

Status Inherit(const Snapshot& source, TableDefinition& definition) {
  definition.schema = source.schema();
  definition.partition_columns = source.metadata().partition_columns;
  if (!definition.comment) definition.comment = source.metadata().description;
  definition.properties = TRY(NormalizeProperties(definition.properties));
  for (const auto& [key, value] : source.metadata().configuration) {
    if (IsInherited(key, value)) definition.properties.emplace(key, value);
  }
  if (const std::vector<ColumnPath> clustering = TRY(ClusteringOf(source)); !clustering.empty())
    definition.properties[kClusteringProperty] = ClusteringToJson(clustering);
  return {};
}

// Stated properties must leave the copied files readable, and their rows valid.
Status CheckOverrides(const Snapshot& source, const Properties& properties) {
  TRY(CheckFeaturesInUse(properties));
  const Properties& held = source.metadata().configuration;
  const bool adds_check = std::ranges::any_of(properties, [&](const auto& property) {
    return property.first.starts_with(kConstraintPrefix) && !std::ranges::contains(held, property);
  });
  if (!adds_check && MappingOf(properties) == MappingOf(source)) return {};
  return Fail(
      "DELTA_CANNOT_MODIFY_TABLE_PROPERTY",
      "A clone starts with the constraints and the column mapping of its source. Change them with ALTER TABLE.");
}

// A new name, as the table that is replaced may hold an earlier copy. The partition's folder stays.
std::string PathOfCopy(const Snapshot& source, const AddFile& file) {
  const std::string path = ResolveFilePath(source.location(), file.path);
  std::string folder;
  if (IsWithin(path, source.location())) {
    for (const std::string_view step : Split(ParentPath(RelativePath(path, source.location())), '/'))
      folder += step.contains('=') ? Format("{}/", step) : "";
  }
  return EncodeFilePath(Format("{}part-{}.parquet", folder, NewUuid()));
}

}  // namespace

Result<TableDefinition> DefinitionLike(const CommandContext& context, const QualifiedName& source,
                                       TableDefinition stated) {
  if (const std::optional<OpenedView> view = TRY(OpenView(context, source))) {
    stated.schema = AsNullable(view->columns);
    return stated;
  }
  TRY(Inherit(TRY(OpenTable(context, source, Use::kDescribe)).snapshot, stated));
  stated.properties.erase(kMaxColumnIdProperty);
  stated.schema = WithoutMapping(stated.schema);
  for (Field& column : stated.schema) {
    ClearHighWaterMark(column);
    ForgetWidening(column);
  }
  return stated;
}

Status Cloner::Define(TableDefinition& definition) {
  const QualifiedName& name = origin_.table.name;
  const OpenedTable latest = TRY(OpenTable(context_, name, Use::kRead));
  TRY(RefuseIfRefreshed(context_, name, latest.snapshot.metadata(), "CLONE"));
  if (latest.location == transaction_.location()) {
    return context_.source.FailAt(name.span, "DELTA_CLONE_AMBIGUOUS_TARGET",
                                  "A table cannot be its own clone. RESTORE takes it back to an earlier version.");
  }
  const Snapshot& source = source_.emplace(TRY(OpenAsOf(context_, origin_.table, latest.snapshot)));
  TRY(Inherit(source, definition));
  TRY(context_.source.At(name.span, CheckOverrides(source, definition.properties)));
  files_ = TRY(source.Files());
  // The files can need a feature that no property asks for any longer.
  const auto ask_for = [&](const char* feature) {
    definition.properties.emplace(std::string(kFeaturePrefix) + feature, "supported");
  };
  if (std::ranges::any_of(files_, [](const AddFile& file) { return file.deletion_vector.has_value(); }))
    ask_for("deletionVectors");
  for (const std::string& feature : TableFeatures(source.protocol())) {
    if (feature.starts_with("typeWidening")) ask_for("typeWidening");
  }

  const Ledger ledger = TRY(Ledger::Open(source));
  const std::string count = std::to_string(files_.size());
  const std::string bytes = std::to_string(TotalBytes(files_));
  definition.imported = {
      .operation = "CLONE",
      .parameters = {{"source", latest.shown},
                     {"sourceVersion", std::to_string(source.version())},
                     {"isShallow", "false"}},
      .metrics = {{"sourceNumOfFiles", count},
                  {"sourceTableSize", bytes},
                  {"numCopiedFiles", count},
                  {"copiedFilesSize", bytes}},
      .write_ledger = [this, ledger](const Snapshot* replaced, const std::string& id) -> Result<std::vector<Txn>> {
        if (replaced != nullptr) replaced_files_ = TRY(replaced->Files());
        if (replaced == nullptr && !CurrentManifestId(ledger.table()) && !ledger.in_doubt()) return std::vector<Txn>();
        return std::vector{TRY(CloneLedger(ledger, transaction_.location(), replaced, id))};
      }};
  return {};
}

Result<std::vector<AddFile>> Cloner::CopyFiles() {
  const Snapshot& source = source_.value();
  std::vector<AddFile> copies;
  copies.reserve(files_.size());
  for (const AddFile& file : files_) {
    copies.push_back({.path = PathOfCopy(source, file),
                      .partition_values = file.partition_values,
                      .size = file.size,
                      .modification_time = context_.env.clock.NowMillis(),
                      .stats = file.stats});
  }
  owned_.Add(copies);
  std::vector<Status> outcomes(copies.size());
  ParallelFor(copies.size(), [&](size_t i) {
    outcomes[i] = context_.monitor.CheckCancelled().and_then([&] {
      return context_.env.storage.Copy(ResolveFilePath(source.location(), files_[i].path),
                                       ResolveFilePath(transaction_.location(), copies[i].path), /*overwrite=*/false);
    });
  });
  for (const Status& outcome : outcomes) {
    if (outcome) continue;
    if (outcome.error().kind != ErrorKind::kPathNotFound) return Failure(outcome.error());
    return Fail("FAILED_READ_FILE.FILE_NOT_EXIST", "Version {} needs a file that is gone, as after a VACUUM. {}",
                source.version(), outcome.error().message);
  }
  TRY(CopyDeletionVectors(copies));
  return copies;
}

// They are written anew, as the source's may lie anywhere.
Status Cloner::CopyDeletionVectors(std::vector<AddFile>& copies) {
  Storage& storage = context_.env.storage;
  std::optional<DeletionVectorWriter> vectors;
  for (size_t i = 0; i < copies.size(); ++i) {
    const IsRowDeleted is_deleted = TRY(ReadDeletionVector(storage, source_->location(), files_[i]));
    if (!is_deleted) continue;
    const std::string path = ResolveFilePath(transaction_.location(), copies[i].path);
    const int64_t rows = TRY(ParquetReader::Open(TRY(storage.Open(path))))->rows();
    std::vector<bool> gone(rows);
    for (int64_t row = 0; row < rows; ++row) gone[row] = is_deleted(row);
    if (!vectors) vectors.emplace(storage, transaction_.location());
    copies[i] = TRY(vectors->Hide(copies[i], rows, gone));
  }
  if (!vectors) return {};
  owned_.AddSideFile(vectors->path());
  return vectors->Finish();
}

CommandResult Cloner::Summary() const {
  if (origin_.kind == TableOrigin::Kind::kShallowClone && !files_.empty())
    context_.monitor.Notice("The files were copied, as for DEEP CLONE, so that no DROP or VACUUM can take them away.");
  return Counts({{"source_table_size", TotalBytes(files_)},
                 {"source_num_of_files", std::ssize(files_)},
                 {"num_removed_files", std::ssize(replaced_files_)},
                 {"num_copied_files", std::ssize(files_)},
                 {"removed_files_size", TotalBytes(replaced_files_)},
                 {"copied_files_size", TotalBytes(files_)}});
}

}  // namespace lakeload
