#pragma once

#include <optional>
#include <set>

#include "flow/flow.h"

namespace lakeload {

/// A version of a source table that has changed rows which a stream has given already: a correction, or an upsert.
struct Revision {
  /// At that version.
  Snapshot source;
  std::string source_name;
  std::vector<AddFile> removed;
  std::vector<AddFile> added;
  std::optional<Correction> correction;
  /// The stream has given all of the source's rows, and no others.
  bool is_whole = true;
};

/// What a flow writes for a revision.
struct RevisedRows {
  BoundQuery query;
  std::optional<BatchOutput::Retraction> retraction;
  /// As in BatchOutput.
  bool forgets = false;
};

/// A flow that appends swaps the rows of the corrected files. One that applies changes works the keys that are
/// concerned out again, from all of the source's rows for them.
Result<RevisedRows> PlanRevision(const FlowContext& context, const BatchTarget& target, const Revision& revision);

/// Why the flow cannot take the rows of a file out again by their path. Empty if it can.
std::string_view ObstacleToRetraction(const Flow& flow, const PlanContext& bound);

/// The condition that a column, which is `_metadata` or its `file_path`, has one of these paths.
Result<TypedExpr> PathIsAmong(const PlanContext& context, const BoundColumn& column,
                              const std::set<std::string>& paths);

}  // namespace lakeload
