#pragma once

#include "delta/snapshot.h"

namespace lakeload {

/// For reading an earlier version's files as the table `later` names its columns: each has the type that it had then,
/// and one that has come since is NULL.
Result<Snapshot> WithLaterColumns(const Snapshot& earlier, const Snapshot& later);

}  // namespace lakeload
