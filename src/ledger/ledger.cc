#include "ledger/ledger.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include <absl/container/flat_hash_set.h>
#include "delta/log/log_segment.h"
#include "ledger/clone.h"
#include "ledger/load_index.h"
#include "ledger/rejects.h"
#include "ledger/restore.h"
#include "ledger/segment.h"
#include "storage/path.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

constexpr std::string_view kHistoryUnknown = "LOAD_HISTORY_UNKNOWN";
constexpr std::string_view kForceOrMark =
    "Load the files whose rows are missing with COPY_OPTIONS ('force' = 'true'), or, if the table has the rows of all "
    "files, run once with COPY_OPTIONS ('markLoaded' = 'true').";

Result<bool> GaveTableItsId(const Snapshot& table, std::optional<int64_t> version) {
  if (!version) return false;
  const Actions commit = TRY(ReadCommit(table.env().storage, table.location(), *version, ActionScope::kTableState));
  return commit.metadata && commit.metadata->id == table.metadata().id;
}

// New files are usually newer than all that were loaded, and then no segment is read.
bool MayHoldLookalike(const Segment& segment, const FileTraits& file) {
  const int64_t second = file.modified_micros / kMicrosPerSecond;
  if (second >= segment.min_modified_micros / kMicrosPerSecond &&
      second <= segment.max_modified_micros / kMicrosPerSecond)
    return true;
  // A file server's clock may be ahead.
  if (file.inode != 0 &&
      file.born_micros <= std::max(segment.loaded_micros + kMicrosPerHour, segment.max_modified_micros))
    return true;
  const std::string_view root = file.VolumeRoot();
  return !segment.min_key.starts_with(root) || !segment.max_key.starts_with(root);
}

}  // namespace

Result<Ledger> Ledger::Open(const Snapshot& table) {
  Storage& storage = table.env().storage;
  const std::string& location = table.location();
  RestoredManifest restored = TRY(FollowRestores(table));
  Ledger ledger(table);
  Manifest& manifest = ledger.manifest_ = std::move(restored.manifest);

  // A REPLACE gives the table a new id, and keeps the `txn`.
  const bool is_replaced = !manifest.table_id.empty() && manifest.table_id != table.metadata().id;
  const bool is_restored = is_replaced && restored.unclear_restore && TRY(GaveTableItsId(table, manifest.restored_at));
  const bool starts_empty = is_replaced && !is_restored && TRY(table.Files()).empty();
  if (is_replaced) {
    if (starts_empty) {
      manifest = {.restored_at = manifest.restored_at, .adopted = manifest.adopted};
    } else if (ledger.StateOf(kDoubtfulCloneState).contains(table.metadata().id)) {
      ledger.doubt_ = Fail(kHistoryUnknown, "The table at {} is a clone of one whose loaded files were not known. {}",
                           location, kForceOrMark)
                          .error();
    } else if (!manifest.segments.empty() || manifest.sources != "{}") {
      ledger.doubt_ = Fail(kHistoryUnknown,
                           "Another engine replaced the table at {}, so it may lack the rows of files that were "
                           "loaded before. {}",
                           location, kForceOrMark)
                          .error();
    }
  }
  // A RESTORE can change the id too, and bring back rows that the manifest does not know.
  if (restored.unclear_restore && !starts_empty) {
    ledger.doubt_ = Fail(kHistoryUnknown,
                         "The log of the table at {} does not tell which loads the RESTORE of version {} undid. "
                         "RESTORE again by version. Or: {}",
                         location, *restored.unclear_restore, kForceOrMark)
                        .error();
  }
  manifest.table_id = table.metadata().id;

  if (!manifest.adopted && TRY(storage.Stat(LogPath(location, "_copy_into_log")))) {
    ledger.doubt_ = Fail(kHistoryUnknown,
                         "Databricks has loaded files into the table at {}, and Lakeload cannot read its history, so "
                         "they would load twice. Run COPY INTO once over the files that are loaded already, with "
                         "COPY_OPTIONS ('markLoaded' = 'true').",
                         location)
                        .error();
  }
  if (restored.has_gap) {
    ledger.notice_ = Format(
        "The log of the table at {} no longer reaches back to its last load. If the table was restored since, load "
        "the undone files with FILES and 'force'.",
        location);
  }
  TRY(CheckSegmentsExist(table, manifest));
  return ledger;
}

Status Ledger::CheckKnown(LoadKind kind) const {
  if (doubt_ && kind == LoadKind::kNewFiles) return Failure(*doubt_);
  return {};
}

bool Ledger::Continues(const Ledger& earlier) const {
  return manifest_.table_id == earlier.manifest_.table_id && manifest_.restored_at == earlier.manifest_.restored_at;
}

Result<std::vector<std::shared_ptr<const LedgerEntry>>> Ledger::Find(std::span<const std::string_view> keys,
                                                                     const LoaderInfo& loader,
                                                                     const LoadIndex* index) const {
  std::vector<std::shared_ptr<const LedgerEntry>> found(keys.size());
  const auto rank = [&](const LedgerEntry& entry) {
    return std::pair(loader.Of(entry.source, entry.marked), entry.version);
  };
  for (const Segment& segment : manifest_.segments) {
    auto key = std::ranges::lower_bound(keys, segment.min_key);
    const auto end = std::ranges::upper_bound(keys, segment.max_key);
    if (key >= end) continue;
    if (index != nullptr && index->Covers(segment) &&
        std::none_of(key, end, [&](std::string_view each) { return index->MayHold(each); }))
      continue;
    SegmentCursor cursor = TRY(SegmentCursor::Open(table_, segment));
    while (!cursor.at_end()) {
      while (key != end && *key < cursor.key()) ++key;
      if (key == end) break;
      for (auto same = key; same != end && *same == cursor.key(); ++same) {
        std::shared_ptr<const LedgerEntry>& newest = found[same - keys.begin()];
        LedgerEntry entry = cursor.entry();
        if (rank(entry).first != Ownership::kHidden && (!newest || rank(entry) > rank(*newest)))
          newest = std::make_shared<const LedgerEntry>(std::move(entry));
      }
      TRY(cursor.Advance());
    }
  }
  return found;
}

Result<std::vector<std::string>> Ledger::KeysOfLookalikes(std::span<const FileTraits> files,
                                                          const LoadIndex* index) const {
  std::vector<std::string> keys;
  absl::flat_hash_set<uint64_t> wanted;
  const bool is_ruled_out =
      index != nullptr && std::ranges::none_of(files, [&](const FileTraits& file) {
        return std::ranges::any_of(kTraits, [&](Trait trait) { return index->MayHold(file.HashOf(trait)); });
      });
  for (const Segment& segment : manifest_.segments) {
    if (is_ruled_out && index->Covers(segment)) continue;
    if (std::ranges::none_of(files, [&](const FileTraits& file) { return MayHoldLookalike(segment, file); })) continue;
    for (const FileTraits& file : wanted.empty() ? files : files.first(0)) {
      for (const Trait trait : kTraits) wanted.insert(file.HashOf(trait));
    }
    wanted.erase(0);
    for (SegmentCursor cursor = TRY(SegmentCursor::Open(table_, segment)); !cursor.at_end();) {
      const FileTraits traits = cursor.traits();
      if (std::ranges::any_of(kTraits, [&](Trait trait) { return wanted.contains(traits.HashOf(trait)); }))
        keys.emplace_back(traits.key);
      TRY(cursor.Advance());
    }
  }
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

Result<std::map<uint64_t, std::string>> Ledger::FindContents(std::span<const uint64_t> hashes,
                                                             const LoadIndex* index) const {
  constexpr int64_t kLargeSegment = 1 << 16;
  std::map<uint64_t, std::string> paths;
  const bool is_ruled_out =
      index != nullptr && std::ranges::none_of(hashes, [&](uint64_t hash) { return index->MayHold(hash); });
  for (const Segment& segment : manifest_.segments) {
    if (index != nullptr && index->Covers(segment) ? is_ruled_out : segment.entries > kLargeSegment) continue;
    for (SegmentCursor cursor = TRY(SegmentCursor::Open(table_, segment)); !cursor.at_end();) {
      if (std::ranges::binary_search(hashes, cursor.content_hash()))
        paths.try_emplace(cursor.content_hash(), cursor.traits().shown);
      TRY(cursor.Advance());
    }
  }
  return paths;
}

Result<LedgerCursor> Ledger::Entries() const { return LedgerCursor::Open(table_, manifest_.segments); }

std::string Ledger::StateOf(const std::string& id) const {
  return nlohmann::json::parse(manifest_.sources).value(id, nlohmann::json::object()).dump();
}

void Ledger::StartOver() {
  manifest_ = {.table_id = manifest_.table_id, .restored_at = table_.version() + 1, .adopted = true};
  doubt_.reset();
  notice_.reset();
}

Result<StagedEntries> Ledger::Stage(const std::function<std::optional<LedgerEntry>()>& next) const {
  SegmentWriter loads(table_, /*with_versions=*/false);
  SegmentWriter marks(table_, /*with_versions=*/false);
  while (const std::optional<LedgerEntry> entry = next()) TRY((entry->marked ? marks : loads).Add(*entry));
  StagedEntries staged;
  for (SegmentWriter* writer : {&loads, &marks}) {
    if (std::optional<Segment> segment = TRY(writer->Finish())) staged.segments.push_back(*std::move(segment));
  }
  return staged;
}

Result<Txn> Ledger::Record(const StagedEntries& staged, LoadKind kind) const {
  TRY(CheckKnown(kind));
  Manifest next = manifest_;
  next.adopted |= kind == LoadKind::kMarkLoaded;
  next.segments = TRY(CompactSegments(table_, manifest_.segments));
  for (Segment segment : staged.segments) {
    segment.version = table_.version() + 1;
    segment.loaded_micros = table_.env().clock.NowMicros();
    next.segments.push_back(std::move(segment));
  }
  for (const auto& [name, files] : staged.state_files) next.state_files[name] = files;
  if (staged.replaces_rejects) next.rejects.clear();
  next.rejects = TRY(CompactRejects(table_, std::move(next.rejects)));
  for (const RejectFile& file : staged.rejects) next.rejects.push_back({file.name, file.rows, table_.version() + 1});
  nlohmann::json states = nlohmann::json::parse(next.sources);
  for (const auto& [id, state] : staged.states) states[id] = nlohmann::json::parse(state);
  next.sources = states.dump();
  return WriteManifest(table_, std::move(next));
}

}  // namespace lakeload
