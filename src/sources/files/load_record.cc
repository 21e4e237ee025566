#include "sources/files/load_record.h"

#include <algorithm>

#include <ranges>
#include <set>
#include "ledger/file_traits.h"
#include "storage/path.h"

namespace lakeload {
namespace {

LedgerEntry Repeated(LedgerEntry entry, const std::string& source) {
  entry.source = source;
  entry.rows_loaded = entry.rows_rejected = 0;
  entry.is_repeat = true;
  entry.is_successor = entry.is_appended = false;
  return entry;
}

// For the keys that files have left, unless one of `files`, which are sorted by key, takes them over.
std::vector<LedgerEntry> Departures(std::span<const KnownFile* const> files, const std::string& source) {
  std::vector<LedgerEntry> entries;
  std::set<std::string_view> left;
  for (const KnownFile* file : files) {
    if (file->HasMoved() && left.insert(file->entry->key).second &&
        !std::ranges::binary_search(files, file->entry->key, {}, &KnownFile::key))
      entries.emplace_back(Repeated(*file->entry, source)).is_vacated = true;
  }
  for (const KnownFile* file : files) {
    if (!file->displaced || left.contains(file->key)) continue;
    // Under a key that no file has, it is known when it turns up.
    const LedgerEntry& displaced = *file->displaced;
    entries.emplace_back(Repeated(displaced, source)).key =
        Format("{}/.displaced-{}/{}", ParentPath(displaced.key), displaced.version, FileName(displaced.key));
  }
  std::ranges::sort(entries, {}, &LedgerEntry::key);
  return entries;
}

}  // namespace

LedgerEntry NewEntry(const KnownFile& file, const std::string& source) {
  return {.key = std::string(file.key),
          .size = file.growth ? file.growth->end : file.file->size,
          .modified_micros = file.file->modified_micros,
          .file_path = file.file->shown,
          .source = source,
          .stamp = StampOf(*file.file),
          .inode = IdOf(file.file->inode),
          .is_successor = file.is_successor,
          .is_appended = file.state == FileState::kGrown};
}

LedgerEntry RepeatedEntry(const KnownFile& file, const std::string& source) {
  LedgerEntry entry = Repeated(*file.entry, source);
  entry.key = file.key;
  entry.listed_path = file.file->shown == entry.file_path ? "" : file.file->shown;
  entry.inode = IdOf(file.file->inode);
  entry.is_successor = file.is_successor;
  if (file.state == FileState::kMoved || file.state == FileState::kTouched) {
    entry.modified_micros = file.file->modified_micros;
    entry.stamp = StampOf(*file.file);
  }
  return entry;
}

Result<StagedEntries> StageEntries(const Ledger& ledger, std::vector<const KnownFile*> files, const std::string& source,
                                   const std::function<LedgerEntry(const KnownFile&)>& entry_of) {
  if (!std::ranges::is_sorted(files, {}, &KnownFile::key)) std::ranges::sort(files, {}, &KnownFile::key);
  const std::vector<LedgerEntry> departures = Departures(files, source);
  auto file = files.begin();
  auto departure = departures.begin();
  return ledger.Stage([&]() -> std::optional<LedgerEntry> {
    if (departure != departures.end() && (file == files.end() || departure->key < (*file)->key)) return *departure++;
    return file == files.end() ? std::nullopt : std::optional(entry_of(**file++));
  });
}

void NoticeTwins(const Monitor& monitor, const Ledger& ledger, const LoadIndex* index,
                 std::vector<std::pair<uint64_t, const SourceFile*>> contents) {
  if (contents.empty()) return;
  std::ranges::sort(contents);
  // The load has committed, and so has succeeded.
  const auto earlier = ledger.FindContents(std::ranges::to<std::vector>(std::views::keys(contents)), index)
                           .value_or(std::map<uint64_t, std::string>());
  std::vector<std::string> twins;
  for (const auto equals :
       contents | std::views::chunk_by([](auto one, auto other) { return one.first == other.first; })) {
    const auto loaded = earlier.find(equals.front().first);
    const std::string& original = loaded != earlier.end() ? loaded->second : equals.front().second->shown;
    for (const SourceFile* file : equals | std::views::values | std::views::drop(loaded != earlier.end() ? 0 : 1))
      twins.push_back(twins.size() < kMostNamedFiles ? Format("{} (as {})", file->shown, original) : "");
  }
  NoticeFiles(monitor, std::move(twins), "Loaded, although another file had the same content");
}

}  // namespace lakeload
