#pragma once

#include <cstdint>

#include "delta/snapshot.h"

// Times are those that DESCRIBE HISTORY shows.

namespace lakeload {

Result<Snapshot> OpenAtVersion(const Snapshot& latest, int64_t version);

/// The last version that was committed at or before the time.
Result<int64_t> VersionAtTime(const Snapshot& latest, int64_t micros);
/// The first version that was committed at or after the time. It may be the next to come.
Result<int64_t> VersionSince(const Snapshot& latest, int64_t micros);

/// Refuses a time after the latest commit, as the answer could still change.
Result<Snapshot> OpenAtTime(const Snapshot& latest, int64_t micros);

}  // namespace lakeload
