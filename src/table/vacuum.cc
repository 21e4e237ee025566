#include "table/vacuum.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/text.h"
#include "delta/change_feed.h"
#include "delta/data_files.h"
#include "delta/deletion_vector.h"
#include "delta/features.h"
#include "delta/log/history.h"
#include "delta/log/log_segment.h"
#include "delta/presence.h"
#include "delta/properties.h"
#include "ledger/cleanup.h"
#include "ledger/manifest.h"
#include "storage/path.h"
#include "table/transaction.h"

namespace lakeload {
namespace {

// It lists, then looks for running writers, then reads the log. So the writer of a listed file is either seen to be
// running, or has ended and has its commit, if it made one, in the snapshot.
class Sweep {
 public:
  Sweep(const Snapshot& table, int64_t retention_micros, const Monitor& monitor)
      : table_(table),
        env_(table.env()),
        expired_micros_(env_.clock.NowMicros() - retention_micros),
        monitor_(monitor) {}

  Status List(const std::string& spared) {
    TRY(ListData(table_.location()));
    if (IsWithin(spared, table_.location()))
      std::erase_if(data_, [&](const FileInfo& file) { return IsWithin(file.path, spared); });
    ledger_ = TRY(ListIfThere(env_.storage, LedgerPath(table_.location(), "")));
    for (const std::string& name : TRY(env_.storage.ListNames(LogPath(table_.location(), ""), ""))) {
      if (!name.starts_with('.') || !name.ends_with(".tmp")) continue;
      if (const auto draft = TRY(env_.storage.Stat(LogPath(table_.location(), name)))) leftovers_.push_back(*draft);
    }
    abandoned_micros_ =
        std::min(expired_micros_, TRY(EarliestPresence(env_, table_.location(), kWriterPresence)).value_or(INT64_MAX));
    return {};
  }

  Result<std::vector<FileInfo>> Unneeded(const Snapshot& table) const {
    std::unordered_set<std::string> needed;
    std::unordered_set<std::string> removed;
    Actions actions = TRY(table.ReconciledActions());
    TRY(AddRecentRemoves(table, actions.removes));
    for (const AddFile& file : actions.adds) TRY(AddPaths(file, needed));
    for (const RemoveFile& file : actions.removes) {
      TRY(AddPaths(file, file.deletion_timestamp.value_or(0) * 1000 > expired_micros_ ? needed : removed));
    }
    std::vector<FileInfo> files = TRY(UnusedLedgerFiles(table, ledger_, expired_micros_));
    files.append_range(leftovers_);
    files.append_range(data_);
    std::erase_if(files, [&](const FileInfo& file) {
      return needed.contains(file.path) || (!removed.contains(file.path) && file.modified_micros >= abandoned_micros_);
    });
    return files;
  }

 private:
  [[nodiscard]] bool IsHidden(const FileInfo& file) const {
    const std::string_view name = FileName(file.path);
    const auto is_partition = [&](const std::string& column) { return PercentDecode(name).starts_with(column + '='); };
    if (file.is_folder && std::ranges::any_of(table_.metadata().partition_columns, is_partition)) return false;
    // No snapshot names change files, so they go by their age.
    if (file.path == JoinPath(table_.location(), kChangeFolder)) return false;
    return name.starts_with('_') || name.starts_with('.');
  }

  Status ListData(const std::string& folder) {
    TRY(monitor_.CheckCancelled());
    std::vector<FileInfo> files = TRY(ListIfThere(env_.storage, folder));
    const auto is_log = [](const FileInfo& file) { return FileName(file.path) == kLogFolder; };
    if (folder != table_.location() && std::ranges::any_of(files, is_log)) return {};
    for (FileInfo& file : files) {
      const std::string_view name = FileName(file.path);
      if (name.starts_with(kWriterPresence) || name.starts_with(kCreatorPresence) ||
          name.starts_with(kVacuumPresence)) {
        if (!IsPresent(env_, file)) leftovers_.push_back(std::move(file));
      } else if (file.is_link || IsHidden(file)) {
        continue;
      } else if (file.is_folder) {
        TRY(ListData(file.path));
      } else {
        data_.push_back(std::move(file));
      }
    }
    return {};
  }

  // A checkpoint forgets removed files after the table's retention, which may be shorter than this one.
  Status AddRecentRemoves(const Snapshot& table, std::vector<RemoveFile>& removes) const {
    for (int64_t version = table.version(); version > 0; --version) {
      const std::optional<FileInfo> commit = TRY(env_.storage.Stat(CommitPath(table.location(), version)));
      if (!commit || commit->modified_micros < expired_micros_) break;
      removes.append_range(TRY(ReadCommit(env_.storage, table.location(), version, ActionScope::kAllState)).removes);
    }
    return {};
  }

  Status AddPaths(const auto& file, std::unordered_set<std::string>& paths) const {
    if (const std::optional<std::string> vector = TRY(DeletionVectorPath(file.deletion_vector)))
      TRY(AddPath(*vector, paths));
    return AddPath(file.path, paths);
  }

  // In each spelling that a listing could give, as some writers have logged paths without encoding them.
  Status AddPath(const std::string& logged, std::unordered_set<std::string>& paths) const {
    const std::string path = ResolveFilePath(table_.location(), logged);
    const bool is_plain =
        !logged.starts_with('/') && !logged.contains(":/") && !path.contains("./") && !path.contains("//");
    paths.insert(is_plain ? path : TRY(env_.storage.Canonical(path)));
    paths.insert(JoinPath(table_.location(), logged));
    return {};
  }

  const Snapshot& table_;
  Env env_;
  int64_t expired_micros_;
  const Monitor& monitor_;
  // A file that no commit names is abandoned if it is older than this.
  int64_t abandoned_micros_ = 0;
  std::vector<FileInfo> data_;
  std::vector<FileInfo> ledger_;
  std::vector<FileInfo> leftovers_;
};

Result<bool> HasRestoreAfter(const Snapshot& table, int64_t version) {
  const std::vector<HistoryEntry> history = TRY(ReadHistory(table, table.version() - version));
  return std::ssize(history) != table.version() - version ||
         std::ranges::any_of(history, [](const HistoryEntry& entry) { return entry.info.operation == "RESTORE"; });
}

// Also the partition folders that this empties, unless a writer may be about to use them.
Status DeleteFiles(const Snapshot& table, const std::vector<FileInfo>& files) {
  Storage& storage = table.env().storage;
  for (const FileInfo& file : files) TRY(storage.Delete(file.path));
  if (TRY(EarliestPresence(table.env(), table.location(), kWriterPresence))) return {};
  for (const FileInfo& file : files) {
    std::string folder(ParentPath(file.path));
    while (folder != table.location() && folder.contains('=') && storage.Delete(folder))
      folder = std::string(ParentPath(folder));
  }
  return {};
}

}  // namespace

Result<std::vector<std::string>> Vacuum(const Snapshot& table, const VacuumOptions& options, const Monitor& monitor) {
  const std::optional<int64_t>& retention_micros = options.retention_micros;
  TRY(CheckWritable(table));
  const int64_t default_micros = DeletedFileRetentionMicros(table.metadata().configuration);
  Sweep sweep(table, retention_micros.value_or(default_micros), monitor);
  TRY(sweep.List(options.spared));
  std::vector<FileInfo> files;
  if (options.dry_run) {
    files = TRY(sweep.Unneeded(TRY(table.Refresh())));
  } else {
    // A RESTORE either commits before VACUUM START, and so is seen, or finds this and stops.
    const auto presence = TRY(AnnouncePresence(table.env().storage, table.location(), kVacuumPresence));
    std::optional<int64_t> seen;
    bool has_looked_again = false;
    const ChangeBuilder start = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
      // Among other writers' commits, only a RESTORE can need again a file that was not spared, and so can the very
      // next one, if its writer stalled just before it until its marker lapsed.
      if (!seen || !std::exchange(has_looked_again, true) || TRY(HasRestoreAfter(base, *seen)))
        files = TRY(sweep.Unneeded(base));
      seen = base.version();
      int64_t bytes = 0;
      for (const FileInfo& file : files) bytes += file.size;
      Changes changes{.operation = "VACUUM START",
                      .parameters = {{"defaultRetentionMillis", std::to_string(default_micros / 1000)}},
                      .metrics = {{"numFilesToDelete", std::to_string(files.size())},
                                  {"sizeOfDataToDelete", std::to_string(bytes)}}};
      if (retention_micros) changes.parameters["specifiedRetentionMillis"] = std::to_string(*retention_micros / 1000);
      return changes;
    };
    TRY(CommitToTable(TRY(table.Refresh()), start, monitor));
    TRY(DeleteFiles(table, files));
    const Changes end{.operation = "VACUUM END",
                      .parameters = {{"status", "COMPLETED"}},
                      .metrics = {{"numDeletedFiles", std::to_string(files.size())}}};
    TRY(CommitToTable(TRY(table.Refresh()), [&](const Snapshot&) { return std::optional(end); }));
  }
  std::vector<std::string> paths;
  std::ranges::transform(files, std::back_inserter(paths), &FileInfo::path);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace lakeload
