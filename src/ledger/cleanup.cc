#include "ledger/cleanup.h"

#include <algorithm>
#include <set>

#include "delta/log/checkpoint.h"
#include "delta/log/log_segment.h"
#include "delta/presence.h"
#include "delta/properties.h"
#include "ledger/ledger.h"
#include "ledger/restore.h"
#include "storage/path.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

constexpr int64_t kDefaultLogRetentionMicros = 30 * kMicrosPerDay;
// Clean-up reads every manifest that it keeps, so it waits until this share of the log has expired.
constexpr int64_t kLeastExpiredShare = 16;

Result<std::vector<std::string>> LogNames(const Snapshot& table) {
  std::vector<std::string> names = TRY(table.env().storage.ListNames(LogPath(table.location(), ""), ""));
  std::erase_if(names, [](const std::string& name) { return !VersionOfLogFile(name); });
  return names;
}

int64_t FirstVersion(const std::vector<std::string>& log_names) {
  return log_names.empty() ? 0 : VersionOfLogFile(log_names.front()).value_or(0);
}

// The last version, no earlier than `first`, that was committed before the time.
Result<int64_t> LastVersionBefore(const Snapshot& table, int64_t first, int64_t micros) {
  for (int64_t last = table.version(); first < last;) {
    const int64_t middle = first + ((last - first + 1) / 2);
    const std::optional<FileInfo> commit = TRY(table.env().storage.Stat(CommitPath(table.location(), middle)));
    if (commit && commit->modified_micros <= micros) {
      first = middle;
    } else {
      last = middle - 1;
    }
  }
  return first;
}

// The newest checkpoint that the log can start with if `version` is to stay readable. The commits after its manifest
// must stay too, as a RESTORE may be among them. A damaged checkpoint is no start.
Result<int64_t> NewStart(const Snapshot& table, int64_t first, int64_t version) {
  while (version > first) {
    const std::optional<LogSegment> segment = TRY(FindLogSegment(table.env().storage, table.location(), version));
    if (!segment || segment->checkpoint_version <= first) break;
    const int64_t start = segment->checkpoint_version;
    const std::optional<int64_t> id = CurrentManifestId(TRY(Snapshot::Open(table.env(), table.location(), start)));
    const Result<Actions> whole =
        ReadCheckpoint(table.env().storage, table.location(), segment->checkpoint_names, ActionScope::kAllState, {});
    if (!whole && whole.error().kind != ErrorKind::kCorruptFile) return Failure(whole.error());
    if (whole && (!id || VersionOfManifest(*id) >= start)) return start;
    version = start - 1;
  }
  return first;
}

}  // namespace

Status CleanUpLog(const Snapshot& base, int64_t committed_micros) {
  const Env env = base.env();
  const Properties& properties = base.metadata().configuration;
  if (BooleanProperty(properties, "delta.enableExpiredLogCleanup") == false) return {};
  const int64_t expired =
      env.clock.NowMicros() -
      DurationProperty(properties, "delta.logRetentionDuration").value_or(kDefaultLogRetentionMicros);
  const std::vector<std::string> names = TRY(LogNames(base));
  const int64_t first = FirstVersion(names);
  const int64_t start = TRY(NewStart(base, first, TRY(LastVersionBefore(base, first, expired))));
  if (start == first || (start - first) * kLeastExpiredShare < base.version() - first) return {};
  // Under checkpointProtection, the log before that version may only go all at once.
  if (start < IntegerProperty(properties, kProtectedVersionProperty)) return {};

  // The ledger's files are judged before the log is cut, so they go one clean-up later. A RESTORE that is under way
  // then still finds them.
  std::vector<FileInfo> files = TRY(ListIfThere(env.storage, LedgerPath(base.location(), "")));
  const int64_t spared = TRY(EarliestPresence(env, base.location(), kWriterPresence)).value_or(expired);
  // A writer whose marker has lapsed since may be about to commit on top of this version.
  if (env.clock.NowMicros() - committed_micros >= kMicrosPerDay) return {};
  std::erase_if(files, [&](const FileInfo& file) { return file.modified_micros >= std::min(expired, spared); });
  for (const FileInfo& file : TRY(UnusedLedgerFiles(TRY(base.Refresh()), std::move(files))))
    TRY(env.storage.Delete(file.path));
  // The checkpoint may be visible and not yet survive a power loss. A durable write to its folder settles that.
  const std::string barrier = LogPath(base.location(), ".sync.tmp");
  TRY(env.storage.Replace(barrier, ""));
  TRY(env.storage.Delete(barrier));
  // The oldest go first, which is how a writer that was paused finds out.
  for (const std::string& name : names) {
    if (VersionOfLogFile(name) < start) TRY(env.storage.Delete(LogPath(base.location(), name)));
  }
  return {};
}

Status CarryLedger(const Snapshot& table, Changes& changes) {
  if (!changes.txns.empty() || changes.operation == "RESTORE" || !CurrentManifestId(table)) return {};
  const Result<Ledger> ledger = Ledger::Open(table);
  // Damage and doubt are for the next load to report.
  if (!ledger || ledger->in_doubt() || ledger->notice()) return {};
  changes.txns.push_back(TRY(WriteManifest(table, ledger->manifest())));
  return {};
}

Result<std::vector<FileInfo>> ListIfThere(Storage& storage, const std::string& folder) {
  return TRY(IfFound(storage.List(folder))).value_or(std::vector<FileInfo>());
}

Result<std::vector<FileInfo>> UnusedLedgerFiles(const Snapshot& table, std::vector<FileInfo> files,
                                                int64_t expired_micros) {
  if (files.empty()) return files;
  // Until a manifest accounts for a RESTORE, the next one may take up any earlier segment.
  const std::optional<int64_t> newest = CurrentManifestId(table);
  if (newest && TRY(FollowRestores(table)).manifest.restored_at > VersionOfManifest(*newest))
    return std::vector<FileInfo>();
  const int64_t first = FirstVersion(TRY(LogNames(table)));
  std::set<int64_t> manifests;
  std::set<std::string, std::less<>> parts;
  bool keeps_state = true;
  for (std::optional<int64_t> id = CurrentManifestId(table); id;) {
    const Manifest manifest = TRY(ReadManifest(table, *id));
    manifests.insert(*id);
    for (const Segment& segment : manifest.segments) parts.insert(segment.name);
    for (const RejectFile& file : manifest.rejects) parts.insert(file.name);
    for (const auto& [name, state] : manifest.state_files) {
      for (const AddFile& file : keeps_state ? std::span(state) : std::span<const AddFile>())
        parts.emplace(FileName(file.path));
    }
    if (keeps_state && !manifest.state_files.empty()) {
      const std::optional<FileInfo> own = TRY(table.env().storage.Stat(ManifestPath(table, *id)));
      keeps_state = !own || own->modified_micros > expired_micros;
    }
    id = VersionOfManifest(*id) > first ? manifest.previous : std::nullopt;
    if (id && !TRY(table.env().storage.Stat(ManifestPath(table, *id)))) break;
  }
  std::erase_if(files, [&](const FileInfo& file) {
    const std::string_view name = FileName(file.path);
    if (const std::optional<int64_t> id = ManifestIdOf(name)) return manifests.contains(*id);
    return file.is_folder || parts.contains(name) || !(name.ends_with(".parquet") || name.ends_with(".tmp"));
  });
  return files;
}

}  // namespace lakeload
