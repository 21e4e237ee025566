#pragma once

#include <memory>
#include <span>
#include <vector>

#include "formats/source/discovery.h"
#include "ledger/ledger.h"

namespace lakeload {

struct LoadRequest;

enum class FileState : uint8_t {
  kNew,
  kLoaded,
  /// Loaded, but its content is another now.
  kChanged,
  /// Loaded, and the request takes the records that it has gained since.
  kGrown,
  /// Loaded, and only its time or its stamp is another.
  kTouched,
  /// Loaded under a path that it has left.
  kMoved,
  /// Another name of a file that is loaded, or is being loaded.
  kLinked,
  /// It is no longer as it was listed, or has gained no whole record yet. Nothing can be said of it in this run.
  kUnsettled,
};

/// The part of a growing file that a load takes.
struct Growth {
  /// Offsets of the first new record, and of the end of the last.
  int64_t begin = 0;
  int64_t end = 0;
  /// The shares of the fingerprint, up to `end`: that of the whole blocks before `begin`, and that of the rest.
  uint64_t head_fingerprint = 0;
  uint64_t tail_fingerprint = 0;
};

struct KnownFile {
  const SourceFile* file = nullptr;
  /// The end of the file's path.
  std::string_view key;
  /// Of the earlier load.
  std::shared_ptr<const LedgerEntry> entry;
  /// That of another file, which had this key until now.
  std::unique_ptr<const LedgerEntry> displaced;
  std::unique_ptr<const Growth> growth;
  FileState state = FileState::kNew;
  /// The earlier entries under its key are those of another file.
  bool is_successor = false;
  /// The earlier load chose members or sheets in another way than the loader does.
  bool may_lack_parts = false;

  /// Whatever else has become of it.
  [[nodiscard]] bool HasMoved() const { return entry && entry->key != key && state != FileState::kLinked; }
  void Unsettle() {
    state = FileState::kUnsettled;
    entry.reset();
  }
};

/// What the ledger says of each file, in their order. One that the index has as loaded gets no entry.
Result<std::vector<KnownFile>> Recognize(Env env, const Ledger& ledger, std::span<const SourceFile> files,
                                         const LoadRequest& request, const LoadIndex* index = nullptr);

/// Whether files that are read in this way take more records at their end.
bool CanGrow(const ReadOptions& options);

/// For 'onChange' = 'append'. Gives its Growth to a text file that has only gained records since it was loaded, and to
/// a new one that a writer holds open, if the request follows such files.
Status FindGrowth(Env env, const LoadRequest& request, KnownFile& known);

}  // namespace lakeload
