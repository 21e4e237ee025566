#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "delta/commit.h"
#include "flow/stream.h"
#include "query/rewrite.h"

// Rows that come from a query, not from files: those of a materialized view, and of streams with a position.

namespace lakeload {

/// The property of a streaming table that holds the type which a column had before ALTER COLUMN changed it.
std::string AlteredFromProperty(std::string_view column);

/// How a query's columns go into a table's, which is by name.
struct ColumnPolicy {
  /// One without columns always may.
  bool may_gain_columns = false;
  /// Values are converted as in INSERT. Otherwise a column takes only types that it holds without loss.
  bool converts = false;
  /// For a table without columns.
  std::vector<std::string> partition_by;
};

/// Writes the query's rows into `output`, for a table that is to have this metadata and the columns that it gains.
/// The changes lack their operation.
Result<Changes> WriteByName(const PlanContext& context, Engine& engine, const Snapshot& table, Metadata metadata,
                            const BoundQuery& query, const ColumnPolicy& policy, std::optional<NewFiles>& output);

/// CommitToTable, which keeps `output` if the commit may have landed. False if `build` gave nothing.
Result<bool> CommitOutput(const Snapshot& table, const ChangeBuilder& build, std::optional<NewFiles>& output,
                          const Monitor& monitor);

/// What a source has after some position.
struct PositionedRows {
  std::shared_ptr<RowSource> rows;
  /// A JSON object that tells where they end.
  std::string position;
  /// With what the source knows: its name, the input rows and the files.
  StreamProgress progress;
  /// If set, it counts the input rows as they are read, and the position may be the one before.
  std::shared_ptr<const std::atomic<int64_t>> rows_read;
  /// If any, the rows replace those of the table that have the same values in these columns.
  std::vector<std::string> keys;
};

/// Gets `{}` at the start. Gives nothing if it has no later position.
using RowsAfter = std::function<Result<std::optional<PositionedRows>>(const std::string& position)>;

struct BoundBatch {
  PlanContext planning;
  BoundQuery query;
};

/// The stream's query over these rows.
Result<BoundBatch> BindBatch(const FlowContext& context, const std::shared_ptr<RowSource>& rows);

/// FlowSource::LoadBatch for a source with a position. It commits only on top of the position that it read from.
Result<std::optional<StreamProgress>> CommitRowsAfter(const FlowContext& context, const Snapshot& table,
                                                      const RowsAfter& rows_after);

}  // namespace lakeload
