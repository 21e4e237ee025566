#pragma once

#include <atomic>

#include "sources/log/table_changes.h"

namespace lakeload {

/// For fewer, one session is as fast as several.
inline constexpr int64_t kLeastSharedRows = 200'000;

/// The next part of a table's copy.
struct CopyRequest {
  /// Only the rows whose first key is above this.
  std::optional<int64_t> after;
  /// About how many, if the first key is a whole number. Nothing for all.
  std::optional<int64_t> rows;
  /// For the rows. A truncation that comes first has the sequence before it.
  Change change;
  bool truncates_first = false;
};

struct CopiedRows {
  /// With ChangeFields().
  std::shared_ptr<RowSource> rows;
  std::shared_ptr<std::atomic<int64_t>> count = std::make_shared<std::atomic<int64_t>>();
  /// Unless these are the last: the highest first key that they cover.
  std::optional<int64_t> through;
};

/// Each of the copy's sessions reads a share of them.
Result<CopiedRows> CopyRows(const LogTable& table, const ChangeSelection& selection, const TableCopy& copy,
                            const CopyRequest& request);

}  // namespace lakeload
