#pragma once

#include "commands/nested_context.h"
#include "sources/connector.h"
#include "sources/log/readers.h"
#include "sources/log/selection.h"

// An ingestion pipeline as the catalog keeps it, and the tables that it stands for. See docs/stored-formats.md.

namespace lakeload {

/// A table that a pipeline fills has the pipeline's name in this property.
inline constexpr auto kIngestionProperty = "lakeload.definition.ingestionPipeline";

/// What the options of a pipeline, a schema and a table come to for one table. The texts are SQL.
struct TableOptions {
  ChangeSelection selection;
  /// The columns were named for this table alone, so it must have them.
  bool names_own_columns = false;
  std::string filter;
  std::string sequence;
  std::optional<int64_t> copy_batch_rows;
  std::map<std::string, std::string> properties;
};

struct IngestedTable {
  SourceTable source;
  FullName destination;
  TableOptions options;
  /// It was named itself, and not found in a schema.
  bool is_named = false;

  [[nodiscard]] bool follows_log() const { return source.relation.empty(); }
};

struct IngestionPipeline {
  CatalogObject object;
  /// Its schema is a full name, and its options have the time zone.
  CreateIngestionStatement statement;

  static Result<IngestionPipeline> Of(CatalogObject object);
  /// With a new id, the session's schema and principal, and the zone of the pipeline that has its name, or else the
  /// session's. It is not stored yet.
  static Result<IngestionPipeline> Define(const CommandContext& context, CreateIngestionStatement statement);

  [[nodiscard]] const std::string& name() const { return object.name[0]; }
  /// It changes with the server, the slot and the publication.
  [[nodiscard]] const std::string& id() const { return object.credential; }
  /// What its work runs in: its owner's rights, its schema and its zone.
  [[nodiscard]] Result<std::unique_ptr<NestedContext>> Enter(const CommandContext& outer) const;
  /// The context is that one for these two.
  [[nodiscard]] Result<LogReader> Reader(const CommandContext& context) const;
  /// Asks the source which tables its schemas have now.
  [[nodiscard]] Result<std::vector<IngestedTable>> FindTables(const CommandContext& context) const;
  [[nodiscard]] bool HasReaderOf(const IngestionPipeline& other) const;
};

/// With `_` for each character that the catalog does not take.
std::string ToObjectName(std::string name);

/// The statement as it is stored.
std::string ToSql(const CreateIngestionStatement& statement);
/// Empty if it has none.
std::string ScheduleText(const CreateIngestionStatement& statement);

/// When the last refresh that succeeded began.
Result<std::optional<int64_t>> LastRefreshMicros(Catalog& catalog, const CatalogObject& pipeline);
Status SetLastRefresh(Catalog& catalog, const CatalogObject& pipeline, int64_t micros);

}  // namespace lakeload
