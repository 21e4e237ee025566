#include "delta/conflicts.h"

#include "delta/data_files.h"
#include "delta/log/history.h"
#include "delta/log/log_segment.h"
#include "delta/properties.h"

namespace lakeload {

Result<bool> StillHolds(const Changes& changes, ReadSet reads, const Snapshot& read, const Snapshot& later) {
  if (later.metadata() != read.metadata() || !TRY(read.IsStillInLog())) return false;
  if (changes.removes.empty() && !reads.would_read) return true;
  std::set<std::string> removed;
  for (const RemoveFile& file : changes.removes) removed.insert(FileKey(file.path, file.deletion_vector));

  for (int64_t version = read.version() + 1; version <= later.version(); ++version) {
    const std::optional<HistoryEntry> winner = TRY(ReadHistoryEntry(later, version));
    if (!winner) return false;
    Actions actions = TRY(ReadCommit(later.env().storage, later.location(), version, ActionScope::kAllState));
    if (actions.metadata) return false;
    for (const RemoveFile& file : actions.removes) {
      const std::string key = FileKey(file.path, file.deletion_vector);
      if (removed.contains(key) || (file.data_change && reads.files.contains(key))) return false;
    }
    if (!reads.would_read) continue;
    // Rows that were read may have moved to these.
    for (const AddFile& file : actions.adds) {
      if (!file.data_change) reads.files.insert(FileKey(file.path, file.deletion_vector));
    }
    if (winner->info.is_blind_append == true && !IsSerializable(read.metadata().configuration)) continue;
    std::erase_if(actions.adds, [](const AddFile& file) { return !file.data_change; });
    if (!actions.adds.empty() && TRY(reads.would_read(std::move(actions.adds)))) return false;
  }
  return true;
}

}  // namespace lakeload
