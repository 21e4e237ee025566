#pragma once

#include "flow/state/change_columns.h"
#include "flow/state/sink_state.h"

namespace lakeload {

/// What a batch of changes comes to.
struct ResolvedChanges {
  UpsertColumns columns;
  /// The rows to delete, with the table's columns, of which only the keys are set.
  std::optional<BoundQuery> deletes;
};

/// AUTO CDC. The table's rows for a key follow from all changes to it, whatever batches they came in. So the state
/// keeps each change, and a batch works the rows out again for the keys that it touches.
///
/// The batch holds changes, written for TargetForChanges. Afterwards it holds the rows to upsert. Those that the table
/// has do not count if it `is_empty`.
Result<ResolvedChanges> ResolveChanges(SinkState& state, BatchOutput& batch, bool is_empty);

}  // namespace lakeload
