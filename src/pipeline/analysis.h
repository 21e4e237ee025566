#pragma once

#include <map>
#include <optional>
#include <set>

#include "pipeline/graph.h"

namespace lakeload {

/// Binds a pipeline's queries without writing anything, each over the columns that those before it give.
class Analysis {
 public:
  struct Options {
    /// Infers the columns of files again, where a table whose definition is unchanged would do.
    bool reads_sources = false;
    /// A source that cannot be read is an error. Otherwise that is left to its flow, and to what depends on that.
    bool needs_sources = false;
  };

  /// Both must outlive it.
  Analysis(const CommandContext& context, const PipelineGraph& graph, Options options)
      : context_(context), graph_(graph), options_(options) {}

  /// Nothing if they cannot be known before an update.
  Result<std::optional<Schema>> ColumnsOf(const Dataset& dataset);
  /// Likewise for one query. `is_optional` leaves its faults to the update.
  Result<std::optional<Schema>> ColumnsOf(const PipelineFlow& flow, bool is_optional = false);
  /// It calls ColumnsOf, and must not outlive the analysis.
  PlannedTables Planned();

 private:
  Result<std::optional<Schema>> Analyse(const Dataset& dataset);

  const CommandContext& context_;
  const PipelineGraph& graph_;
  Options options_;
  std::map<const Dataset*, std::optional<Schema>> known_;
  std::set<const Dataset*> under_way_;
};

/// The dataset's table as it is. Nothing if there is none.
Result<std::optional<Snapshot>> StoredTable(const CommandContext& context, const Dataset& dataset);

}  // namespace lakeload
