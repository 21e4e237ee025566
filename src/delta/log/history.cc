#include "delta/log/history.h"

#include "delta/log/log_segment.h"

namespace lakeload {

Result<std::optional<HistoryEntry>> ReadHistoryEntry(const Snapshot& table, int64_t version) {
  Storage& storage = table.env().storage;
  const std::optional<FileInfo> file = TRY(storage.Stat(CommitPath(table.location(), version)));
  if (!file) return std::nullopt;
  const Actions actions = TRY(ReadCommit(storage, table.location(), version, ActionScope::kCommitInfo));
  HistoryEntry entry{version, file->modified_micros, actions.commit_info.value_or(CommitInfo())};
  if (entry.info.timestamp) entry.timestamp_micros = *entry.info.timestamp * 1000;
  return entry;
}

Result<std::vector<HistoryEntry>> ReadHistory(const Snapshot& table, int64_t limit) {
  std::vector<HistoryEntry> history;
  for (int64_t version = table.version(); version >= 0 && std::ssize(history) < limit; --version) {
    std::optional<HistoryEntry> entry = TRY(ReadHistoryEntry(table, version));
    if (!entry) break;
    history.push_back(*std::move(entry));
  }
  return history;
}

}  // namespace lakeload
