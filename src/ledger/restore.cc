#include "ledger/restore.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "delta/clustering.h"
#include "delta/data_files.h"
#include "delta/deletion_vector.h"
#include "delta/features.h"
#include "delta/log/history.h"
#include "delta/log/log_segment.h"
#include "delta/properties.h"
#include "types/calendar.h"
#include "types/cast.h"

namespace lakeload {
namespace {

// The versions before a RESTORE that have the same files as it, newest first. Undoes one commit after another, and
// keeps count of how the files then differ. `lost` becomes the newest version that has left the log.
Result<std::vector<int64_t>> VersionsWithSameFiles(const Snapshot& table, int64_t restore,
                                                   std::optional<int64_t>& lost) {
  std::unordered_map<std::string, int> difference;
  const auto count = [&](const auto& file, int change) {
    const auto entry = difference.try_emplace(FileKey(file.path, file.deletion_vector)).first;
    entry->second += change;
    if (entry->second == 0) difference.erase(entry);
  };
  std::vector<int64_t> versions;
  for (int64_t version = restore; version > 0; --version) {
    const auto commit =
        TRY(IfFound(ReadCommit(table.env().storage, table.location(), version, ActionScope::kAllState)));
    if (!commit) {
      lost = version;
      break;
    }
    for (const AddFile& file : commit->adds) count(file, -1);
    for (const RemoveFile& file : commit->removes) count(file, 1);
    if (difference.empty()) versions.push_back(version - 1);
  }
  return versions;
}

struct TimeRange {
  int64_t earliest_micros;
  int64_t latest_micros;
};

// delta-rs logs milliseconds. Spark logs a wall-clock time without its zone.
std::optional<TimeRange> RestoredTime(const Properties& parameters) {
  if (const std::optional<int64_t> millis = IntegerProperty(parameters, "datetime")) {
    return TimeRange{*millis * 1000, (*millis * 1000) + 999};
  }
  const auto text = parameters.find("timestamp");
  if (text == parameters.end()) return std::nullopt;
  const Result<Value> time = CastValue(text->second, TypeKind::kString, TypeKind::kTimestamp);
  if (!time) return std::nullopt;
  constexpr int64_t kWidestOffset = 18 * kMicrosPerHour;
  return TimeRange{time->integer() - kWidestOffset, time->integer() + kWidestOffset};
}

// Engines travel in time by in-commit timestamps, else by the times of the log's files.
Result<std::optional<int64_t>> TravelTime(const Snapshot& table, int64_t version) {
  const Properties& properties = table.metadata().configuration;
  if (HasInCommitTimestamps(table.protocol(), properties) &&
      version >= IntegerProperty(properties, "delta.inCommitTimestampEnablementVersion"))
    return TRY(ReadHistoryEntry(table, version)).transform([](const HistoryEntry& entry) {
      return entry.timestamp_micros;
    });
  return TRY(table.env().storage.Stat(CommitPath(table.location(), version))).transform([](const FileInfo& file) {
    return file.modified_micros;
  });
}

Result<bool> WasLatestDuring(const Snapshot& table, int64_t version, TimeRange range) {
  const std::optional<int64_t> own = TRY(TravelTime(table, version));
  const std::optional<int64_t> next = TRY(TravelTime(table, version + 1));
  return (!own || *own <= range.latest_micros) && (!next || *next >= range.earliest_micros);
}

// The versions that a RESTORE may have gone back to, newest first.
Result<std::vector<int64_t>> PossibleTargets(const Snapshot& table, const HistoryEntry& restore) {
  if (const auto version = IntegerProperty(restore.info.parameters, "version"); version && *version < restore.version) {
    return std::vector{*version};
  }
  std::optional<int64_t> lost;
  const std::vector<int64_t> same_files = TRY(VersionsWithSameFiles(table, restore.version, lost));
  const std::optional<TimeRange> time = RestoredTime(restore.info.parameters);
  // Any version before the log's start could be the one.
  if (lost && time && TRY(WasLatestDuring(table, *lost, *time))) return std::vector<int64_t>();
  std::vector<int64_t> same_time;
  for (const int64_t version : same_files) {
    if (time && TRY(WasLatestDuring(table, version, *time))) same_time.push_back(version);
  }
  // Copying a table changes the times of its files.
  return same_time.empty() ? same_files : same_time;
}

// Each load extends one ledger, so two that end in the same load hold the same loads.
int64_t NewestLoad(const Manifest& manifest) {
  int64_t newest = INT64_MIN;
  for (const Segment& segment : manifest.segments) {
    if (!segment.marked) newest = std::max(newest, segment.version);
  }
  return newest;
}

// Marks that were made for the table that a REPLACE put here, or took away, say nothing about this one.
void KeepMarks(const Manifest& undone, const std::string& table_id, Manifest& restored) {
  if (undone.table_id != table_id) return;
  restored.adopted |= undone.adopted;
  for (const Segment& segment : undone.segments) {
    if (segment.marked && !std::ranges::contains(restored.segments, segment.name, &Segment::name)) {
      restored.segments.push_back(segment);
    }
  }
}

class Follower {
 public:
  explicit Follower(const Snapshot& table) : table_(table) {}

  // The ledger at `version`, given the id of a manifest that was committed then or later.
  Result<RestoredManifest> At(int64_t version, std::optional<int64_t> id) {
    while (id && VersionOfManifest(*id) > version) {
      const Manifest later = TRY(ReadManifest(table_, *id));
      id = later.previous;
      if (id && later.restored_at > VersionOfManifest(*id)) restore_after_[*id] = later.restored_at;
    }
    if (!id) return RestoredManifest();
    RestoredManifest pointed{TRY(ReadManifest(table_, *id))};
    for (; version > VersionOfManifest(*id); --version) {
      const std::optional<HistoryEntry> commit = TRY(ReadHistoryEntry(table_, version));
      if (!commit) {
        pointed.has_gap = true;
        // The next manifest tells of a RESTORE, so one may lie in the gap.
        pointed.unclear_restore = restore_after_[*id];
        break;
      }
      if (commit->info.operation == "RESTORE") return After(*commit, *id, std::move(pointed));
    }
    return pointed;
  }

 private:
  // `pointed` is the manifest `id`, which the log pointed to at the time of the RESTORE.
  Result<RestoredManifest> After(const HistoryEntry& restore, int64_t id, RestoredManifest pointed) {
    if (const auto known = after_restore_.find(restore.version); known != after_restore_.end()) return known->second;
    std::optional<RestoredManifest> restored;
    for (const int64_t target : TRY(PossibleTargets(table_, restore))) {
      if (!TRY(IsRemembered(target, id))) {
        restored.reset();
        break;
      }
      RestoredManifest candidate = TRY(At(target, id));
      if (restored && (NewestLoad(restored->manifest) != NewestLoad(candidate.manifest) ||
                       restored->manifest.sources != candidate.manifest.sources)) {
        restored.reset();
        break;
      }
      if (!restored) restored = std::move(candidate);
    }
    if (restored) {
      KeepMarks(pointed.manifest, table_.metadata().id, restored->manifest);
    } else {
      restored = std::move(pointed);
      restored->unclear_restore = restore.version;
    }
    restored->manifest.restored_at = restore.version;
    return after_restore_[restore.version] = *std::move(restored);
  }

  // The manifests of versions that have left the log are deleted in time.
  Result<bool> IsRemembered(int64_t version, int64_t id) {
    if (TRY(ReadHistoryEntry(table_, version))) return true;
    return At(version, id).has_value();
  }

  const Snapshot& table_;
  std::unordered_map<int64_t, RestoredManifest> after_restore_;
  // By the id of a manifest.
  std::unordered_map<int64_t, std::optional<int64_t>> restore_after_;
};

Result<std::optional<Txn>> RestoreLedger(const Snapshot& table, const Snapshot& target) {
  if (!CurrentManifestId(table)) return std::nullopt;
  RestoredManifest restored = TRY(FollowRestores(target));
  if (restored.has_gap) {
    // Only the later manifests tell of a RESTORE among the commits that have left the log.
    const auto unseen = TRY(Follower(table).At(target.version(), CurrentManifestId(table))).unclear_restore;
    if (unseen && *unseen <= target.version()) restored.unclear_restore = unseen;
  }
  // Without a manifest of its own, this RESTORE is followed like another engine's, and the doubt comes back with it.
  if (restored.unclear_restore) return std::nullopt;
  Manifest& manifest = restored.manifest;
  if (manifest.table_id.empty()) manifest.table_id = target.metadata().id;
  KeepMarks(TRY(FollowRestores(table)).manifest, target.metadata().id, manifest);
  manifest.restored_at = table.version() + 1;
  TRY(CheckSegmentsExist(table, manifest));
  for (const auto& [name, files] : manifest.state_files) {
    for (const AddFile& file : files) {
      if (TRY(table.env().storage.Stat(ResolveFilePath(table.location(), file.path)))) continue;
      return Fail("DELTA_RESTORE_MISSING_FILES", "VACUUM has deleted the state that a stream had in version {}.",
                  target.version());
    }
  }
  return TRY(WriteManifest(table, std::move(manifest)));
}

}  // namespace

Result<Changes> RestorationOf(const Snapshot& table, const Snapshot& target) {
  const Env env = table.env();
  Changes changes{.operation = "RESTORE", .reads_rows = true};
  std::map<std::string, AddFile> surplus;
  for (const AddFile& file : TRY(table.Files())) surplus.emplace(FileKey(file.path, file.deletion_vector), file);
  for (AddFile& file : TRY(target.Files())) {
    if (surplus.erase(FileKey(file.path, file.deletion_vector)) > 0) continue;
    std::vector<std::string> needed = {file.path};
    if (const std::optional<std::string> vector = TRY(DeletionVectorPath(file.deletion_vector)))
      needed.push_back(*vector);
    for (const std::string& logged : needed) {
      const std::string path = ResolveFilePath(table.location(), logged);
      if (TRY(env.storage.Stat(path))) continue;
      return Fail("DELTA_RESTORE_MISSING_FILES",
                  "Version {} needs {}, which is gone. VACUUM deletes the files of old versions.", target.version(),
                  path);
    }
    file.data_change = true;
    changes.adds.push_back(std::move(file));
  }
  for (const auto& [key, file] : surplus) changes.removes.push_back(MakeRemoveFile(file, env.clock.NowMillis()));
  if (!changes.removes.empty()) TRY(CheckRemovable(table, changes.operation));
  if (target.metadata() != table.metadata()) changes.metadata = target.metadata();
  if (const std::vector<ColumnPath> clustering = TRY(ClusteringOf(target)); clustering != TRY(ClusteringOf(table))) {
    changes.metadata = target.metadata();
    changes.metadata->configuration[kClusteringProperty] = ClusteringToJson(clustering);
  }
  if (const std::optional<Txn> pointer = TRY(RestoreLedger(table, target))) changes.txns.push_back(*pointer);
  return changes;
}

Result<RestoredManifest> FollowRestores(const Snapshot& table) {
  const std::optional<int64_t> id = CurrentManifestId(table);
  if (id && VersionOfManifest(*id) > table.version()) {
    return CorruptLedgerFile(LedgerPath(table.location(), ""), "it belongs to a table that this one was cloned from");
  }
  return Follower(table).At(table.version(), id);
}

}  // namespace lakeload
