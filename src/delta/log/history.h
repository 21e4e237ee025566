#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "delta/snapshot.h"

namespace lakeload {

struct HistoryEntry {
  int64_t version = 0;
  /// The commit's own timestamp, else that of its file.
  int64_t timestamp_micros = 0;
  CommitInfo info;
};

/// Nothing if the log no longer holds that commit.
Result<std::optional<HistoryEntry>> ReadHistoryEntry(const Snapshot& table, int64_t version);

/// From the snapshot's version back, as far as the log reaches.
Result<std::vector<HistoryEntry>> ReadHistory(const Snapshot& table,
                                              int64_t limit = std::numeric_limits<int64_t>::max());

}  // namespace lakeload
