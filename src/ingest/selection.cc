#include "ingest/selection.h"

#include <algorithm>
#include <numeric>

#include "catalog/gate.h"
#include "formats/source/file_names.h"
#include "ingest/fingerprint.h"
#include "ledger/load_index.h"
#include "ledger/loaded_parts.h"
#include "storage/path.h"

namespace lakeload {
namespace {

Status FindEntries(const Ledger& ledger, const Viewpoint& viewpoint, const LoadIndex* index,
                   std::vector<KnownFile>& known) {
  std::vector<KnownFile*> by_key;
  by_key.reserve(known.size());
  for (KnownFile& file : known) {
    if (index != nullptr && index->LoadedAt(file.key, file.file->size, file.file->modified_micros)) {
      file.state = FileState::kLoaded;
    } else {
      by_key.push_back(&file);
    }
  }
  if (!std::ranges::is_sorted(by_key, {}, &KnownFile::key)) std::ranges::sort(by_key, {}, &KnownFile::key);
  std::vector<std::string_view> keys;
  keys.reserve(known.size());
  for (const KnownFile* file : by_key) keys.emplace_back(file->key);
  std::vector<std::optional<LedgerEntry>> entries = TRY(ledger.Find(keys, viewpoint, index));
  for (size_t i = 0; i < by_key.size(); ++i) {
    KnownFile& file = *by_key[i];
    file.entry = std::move(entries[i]);
    if (!file.entry) continue;
    const bool same = file.entry->size == file.file->size && file.entry->modified_micros == file.file->modified_micros;
    file.state = same ? FileState::kLoaded : FileState::kChanged;
  }
  return {};
}

// Whether the path has lost the file that was loaded from it. Another file may have taken its name since.
Result<bool> IsGone(Storage& storage, const std::string& path, const LedgerEntry& entry) {
  Result<std::optional<FileInfo>> found = storage.Stat(path);
  // What the principal may not look at counts as still there.
  if (!found && found.error().error_class == kPermissionDenied) return false;
  const std::optional<FileInfo> now = TRY(std::move(found));
  if (!now || now->size != entry.size || now->modified_micros != entry.modified_micros) return true;
  // A link may have been left in its place.
  return TRY(storage.Canonical(path)) != path;
}

Status RecognizeMove(Storage& storage, std::vector<LedgerEntry> lookalikes, const FileKeys& keys, KnownFile& file) {
  std::optional<uint64_t> fingerprint;
  for (LedgerEntry& entry : lookalikes) {
    if (!TRY(IsGone(storage, keys.path_of(entry.key), entry))) continue;
    if (!fingerprint) fingerprint = TRY(FingerprintOf(storage, file.file->path));
    if (entry.fingerprint != fingerprint) continue;
    file.state = FileState::kMoved;
    file.entry = std::move(entry);
    break;
  }
  return {};
}

}  // namespace

FileKeys KeysOf(const Catalog& catalog) {
  return {[&](std::string_view path) { return catalog.KeyOf(path); },
          [&](std::string_view key) { return catalog.PathOf(key); }};
}

LedgerEntry NewEntry(const KnownFile& file, const std::string& source) {
  return {.key = file.key,
          .size = file.file->size,
          .modified_micros = file.file->modified_micros,
          .file_path = file.file->shown,
          .source = source};
}

Result<std::vector<KnownFile>> Recognize(Env env, const Ledger& ledger, std::span<const SourceFile> files,
                                         const FileKeys& keys, const Viewpoint& viewpoint, const LoadIndex* index) {
  std::vector<KnownFile> known;
  known.reserve(files.size());
  for (const SourceFile& file : files) known.push_back({&file, keys.key_of(file.path)});
  TRY(FindEntries(ledger, viewpoint, index, known));

  std::vector<KnownFile*> unknown;
  std::vector<FileTraits> traits;
  for (KnownFile& file : known) {
    const bool may_be_same = file.state == FileState::kChanged && file.entry->size == file.file->size;
    if (may_be_same && FingerprintOf(env.storage, file.file->path) == file.entry->fingerprint)
      file.state = FileState::kTouched;
    if (file.state != FileState::kNew) continue;
    unknown.push_back(&file);
    traits.push_back({FileName(file.file->path), file.file->size, file.file->modified_micros});
  }
  std::vector<std::vector<LedgerEntry>> lookalikes = TRY(ledger.FindLookalikes(traits, index));
  for (size_t i = 0; i < unknown.size(); ++i) {
    const auto standing = [&](const LedgerEntry& entry) { return viewpoint.Of(entry.source, entry.marked); };
    std::erase_if(lookalikes[i], [&](const LedgerEntry& entry) { return standing(entry) == Standing::kHidden; });
    // The newest knows all members and sheets that were loaded.
    std::ranges::stable_sort(lookalikes[i], std::greater(),
                             [&](const LedgerEntry& entry) { return std::pair(standing(entry), entry.version); });
    const Status looked = RecognizeMove(env.storage, std::move(lookalikes[i]), keys, *unknown[i]);
    if (!looked) return WithShownPath(looked.error(), unknown[i]->file->path, unknown[i]->file->shown);
  }
  for (KnownFile& file : known)
    file.may_lack_parts = file.entry && !LoadedParts::Covers(file.entry->parts, viewpoint.selection);
  return known;
}

}  // namespace lakeload
