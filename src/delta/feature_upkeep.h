#pragma once

#include "delta/log/action_codec.h"
#include "delta/snapshot.h"

// What table features ask of each commit. `base` is null for the first one.

namespace lakeload {

/// Completes new metadata with what features keep there and no change may take back: physical names, the highest column
/// id, the last identity values, and the names of row tracking's columns. Refuses a change that the data would not fit.
Result<Metadata> WithFeatureState(Metadata metadata, const Snapshot* base, bool is_restore);

/// Gives the commit its in-commit timestamp and new files their row ids, where the table has those features.
Result<CommitMarks> StampCommit(const Snapshot* base, Actions& actions);

}  // namespace lakeload
