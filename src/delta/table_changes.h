#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delta/commit.h"

namespace lakeload {

/// How CLONE or CONVERT came by a new table's files.
struct TableImport {
  /// These three are for the history.
  std::string operation;
  Properties parameters;
  Properties metrics;
  /// Writes the load history that comes with the files, for the table with this id. `replaced` is null for version 0.
  std::function<Result<std::vector<Txn>>(const Snapshot* replaced, const std::string& table_id)> write_ledger;
};

struct TableDefinition {
  /// May be empty. Includes the partition columns.
  Schema schema;
  /// In any letter case.
  std::vector<std::string> partition_columns;
  std::optional<std::string> comment;
  Properties properties;
  /// Only for the history.
  bool is_managed = false;
  /// Likewise: how many rows an AS SELECT gave.
  std::optional<int64_t> selected_rows;
  std::optional<TableImport> imported;
};

/// Validates the definition. The table gets a new id.
Result<Metadata> MetadataOf(const TableDefinition& definition, Clock& clock);
/// What the history says of a write.
Properties WriteMetrics(std::span<const AddFile> files, int64_t rows);

/// Validates the definition and commits it as version 0. False, with nothing written, if a table is there already.
Result<bool> CreateTable(Env env, const std::string& location, const TableDefinition& definition,
                         std::vector<AddFile> files = {});

/// The changes that put a new table, under a new id, in the place of `table`. Commands call CreateOrReplaceTable in
/// table/replace_table.h, which also sees to the load history.
Result<Changes> ReplacementOf(const Snapshot& table, const TableDefinition& definition, std::vector<AddFile> files);

Result<std::vector<RemoveFile>> RemoveAllFiles(const Snapshot& table);

/// Removes all rows. The load history stays.
Result<std::optional<Changes>> TruncationOf(const Snapshot& table);

}  // namespace lakeload
