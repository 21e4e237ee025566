#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include <memory>
#include "delta/snapshot.h"
#include "ledger/entry.h"
#include "ledger/file_traits.h"
#include "ledger/manifest.h"

namespace lakeload {

class LedgerCursor;
class LoadIndex;

/// The source of what COPY INTO and `lakeload load` record.
inline constexpr std::string_view kCopySource = "lakeload.copy";
/// That of a stream is this and its id.
inline constexpr std::string_view kStreamSourcePrefix = "lakeload.stream.";
inline std::string StreamSourceName(std::string_view id) { return std::string(kStreamSourcePrefix).append(id); }

/// What an entry means to whoever asks.
enum class Ownership : uint8_t {
  kHidden,
  /// Another source loaded the file, and the user has not said what follows.
  kForeign,
  kOwn,
};

/// Who asks the ledger.
struct LoaderInfo {
  std::string source{kCopySource};
  /// Of the loads of other sources.
  Ownership others = Ownership::kOwn;
  /// The options that choose among the members and sheets of a file, as in LoadedParts.
  std::string selection;
  /// A hash of the format and its options.
  uint64_t reading = 0;

  /// Whether an entry with this `empty_reading` holds. Other options may get rows out of a file that gave none.
  [[nodiscard]] bool Trusts(uint64_t empty_reading) const { return empty_reading == 0 || empty_reading == reading; }

  /// A user's marks hold for all. A stream's only tell which files it passes over itself.
  [[nodiscard]] Ownership Of(std::string_view loaded_by, bool marked) const {
    if (loaded_by == source) return Ownership::kOwn;
    if (marked) return loaded_by.starts_with(kStreamSourcePrefix) ? Ownership::kHidden : Ownership::kOwn;
    return others;
  }
};

enum class LoadKind : uint8_t {
  kNewFiles,
  kForce,
  kMarkLoaded,
};

/// Entries that are written, but part of no version yet. They stay valid across conflicts.
struct StagedEntries {
  std::vector<Segment> segments;
  std::vector<RejectFile> rejects;
  /// By a stream's id, its new state as JSON.
  std::map<std::string, std::string> states;
  /// They take the place of those under the same names.
  StateFiles state_files;
  /// The earlier rejects are forgotten.
  bool replaces_rejects = false;
};

/// Which files a table had loaded as of one snapshot. Its const methods are thread-safe.
///
/// A load opens it, calls CheckKnown and Find, stages its entries, and puts the action from Record into its commit.
/// After a conflict it opens the ledger of the newer snapshot, and calls Continues, Find and Record on that.
class Ledger {
 public:
  /// Follows the RESTOREs and REPLACEs of other engines.
  static Result<Ledger> Open(const Snapshot& table);

  /// Fails, with the remedy, if the table may hold other files than the ledger says and this kind of load relies on it.
  [[nodiscard]] Status CheckKnown(LoadKind kind) const;
  /// Whether CheckKnown fails for some kind. A `markLoaded` run then has to commit even without entries.
  [[nodiscard]] bool in_doubt() const { return doubt_.has_value(); }
  /// What the user should be told, if anything.
  [[nodiscard]] const std::optional<std::string>& notice() const { return notice_; }
  /// False if a RESTORE or REPLACE came after `earlier`, so that files which it held may need loading again.
  [[nodiscard]] bool Continues(const Ledger& earlier) const;

  /// For each key, the newest entry of the best standing. The keys must be sorted by their bytes.
  [[nodiscard]] Result<std::vector<std::shared_ptr<const LedgerEntry>>> Find(std::span<const std::string_view> keys,
                                                                             const LoaderInfo& loader = {},
                                                                             const LoadIndex* index = nullptr) const;
  /// The sorted keys of the entries that share a trait with any of the files.
  [[nodiscard]] Result<std::vector<std::string>> KeysOfLookalikes(std::span<const FileTraits> files,
                                                                  const LoadIndex* index = nullptr) const;
  /// By ContentHash, the path of a loaded file that has it. It serves a notice, so it spares large segments that the
  /// index does not cover. The hashes must be sorted.
  [[nodiscard]] Result<std::map<uint64_t, std::string>> FindContents(std::span<const uint64_t> hashes,
                                                                     const LoadIndex* index) const;

  [[nodiscard]] Result<LedgerCursor> Entries() const;

  /// The JSON object that a stream has stored. `{}` if there is none.
  [[nodiscard]] std::string StateOf(const std::string& id) const;
  /// Forgets all files, rejects and states, for a commit that replaces the table's rows.
  void StartOver();

  /// `next` gives entries with distinct keys, in the order of those, and then nothing.
  [[nodiscard]] Result<StagedEntries> Stage(const std::function<std::optional<LedgerEntry>()>& next) const;
  /// Writes this ledger plus `staged`, and returns the action that makes it the ledger of the next version.
  [[nodiscard]] Result<Txn> Record(const StagedEntries& staged, LoadKind kind) const;

  [[nodiscard]] const Snapshot& table() const { return table_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }

 private:
  explicit Ledger(Snapshot table) : table_(std::move(table)) {}

  Snapshot table_;
  Manifest manifest_;
  std::optional<Error> doubt_;
  std::optional<std::string> notice_;
};

}  // namespace lakeload
