#include "sources/files/recognition.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "catalog/gate.h"
#include "formats/source/file_names.h"
#include "ledger/load_index.h"
#include "ledger/loaded_parts.h"
#include "sources/files/fingerprint.h"
#include "sources/files/load.h"

namespace lakeload {
namespace {

using EntryPtr = std::shared_ptr<const LedgerEntry>;

FileTraits TraitsOf(const KnownFile& known) {
  const SourceFile& file = *known.file;
  return {known.key, file.shown, file.size, file.modified_micros, IdOf(file.inode), file.inode.born_nanos / 1000};
}

bool HasSameTime(const LedgerEntry& entry, const auto& file) {
  return entry.size == file.size && entry.modified_micros == file.modified_micros;
}

bool IsAsLoaded(const LedgerEntry& entry, const SourceFile& file) {
  return HasSameTime(entry, file) &&
         (entry.stamp == 0 ? HasStayedSince(entry.loaded_micros, file.inode) : entry.stamp == StampOf(file));
}

// Matches files with entries. An entry goes to at most one file, and the surer kinds of match come first.
class Recognizer {
 public:
  Recognizer(Env env, const Ledger& ledger, const LoadRequest& request, const LoadIndex* index)
      : storage_(env.storage), ledger_(ledger), request_(request), index_(index) {}

  Status Run(std::vector<KnownFile>& known) {
    TRY(FindByKey(known));
    TRY(FindLookalikes());
    TRY(ForEachOpen([&](Doubt& doubt) { return MatchByTrait(doubt, Trait::kInode); }));
    TRY(ForEachOpen([&](Doubt& doubt) { return MatchByTrait(doubt, Trait::kVolumePath); }));
    TRY(ForEachOpen([&](Doubt& doubt) { return MatchOwnContent(doubt); }));
    TRY(ForEachOpen([&](Doubt& doubt) { return MatchGoneFile(doubt); }));
    for (Doubt& doubt : doubts_) TRY(Shown(Conclude(doubt), doubt));
    FindLinksAmongNew(known);
    return {};
  }

 private:
  // A file that is not as the entry under its key says, or looks like one under another.
  struct Doubt {
    KnownFile* known = nullptr;
    // The newest under its key, unless that file has left.
    EntryPtr own;
    // Of so many bytes from its start.
    std::map<int64_t, uint64_t> fingerprints;
  };

  static Status Shown(const Status& status, const Doubt& doubt) {
    return status ? status : WithShownPath(status.error(), doubt.known->file->path, doubt.known->file->shown);
  }

  Status ForEachOpen(const std::function<Status(Doubt&)>& match) {
    for (Doubt& doubt : doubts_) {
      if (doubt.known->state == FileState::kNew) TRY(Shown(match(doubt), doubt));
    }
    return {};
  }

  // A file that gave no row holds nothing against a statement that reads it in another way.
  [[nodiscard]] bool Counts(const LedgerEntry& entry) const {
    return !entry.is_vacated && request_.loader.Trusts(entry.empty_reading);
  }

  Status FindByKey(std::vector<KnownFile>& known) {
    for (KnownFile& file : known) {
      if (index_ != nullptr && index_->LoadedAt(file.key, *file.file)) {
        file.state = FileState::kLoaded;
      } else if (!ledger_.manifest().segments.empty()) {
        unknown_.push_back(&file);
      }
    }
    if (!std::ranges::is_sorted(unknown_, {}, &KnownFile::key)) std::ranges::sort(unknown_, {}, &KnownFile::key);
    const auto keys = std::ranges::to<std::vector>(unknown_ | std::views::transform(&KnownFile::key));
    const std::vector<EntryPtr> entries = TRY(ledger_.Find(keys, request_.loader, index_));
    for (const auto& [file, entry] : std::views::zip(unknown_, entries)) {
      if (!entry || !request_.loader.Trusts(entry->empty_reading)) continue;
      // A file that is still where it was said to have left is the original of a volume's copy, or has come back.
      if (IsAsLoaded(*entry, *file->file)) file->state = FileState::kLoaded;
      file->is_successor = entry->is_vacated && file->state != FileState::kLoaded;
      if (!file->is_successor) file->entry = entry;
      if (file->state == FileState::kLoaded && !entry->is_vacated) taken_.insert(entry->key);
    }
    std::erase_if(unknown_, [](const KnownFile* file) { return file->state == FileState::kLoaded; });
    return {};
  }

  Status FindLookalikes() {
    const auto traits = std::ranges::to<std::vector>(
        unknown_ | std::views::transform([](const KnownFile* file) { return TraitsOf(*file); }));
    const std::vector<std::string> keys = TRY(ledger_.KeysOfLookalikes(traits, index_));
    std::vector<EntryPtr> entries =
        TRY(ledger_.Find(std::vector<std::string_view>(std::from_range, keys), request_.loader));
    std::erase_if(entries, [&](const EntryPtr& entry) { return !entry || !Counts(*entry); });
    // The newest knows all members and sheets that were loaded.
    std::ranges::stable_sort(entries, std::greater(), [&](const EntryPtr& entry) {
      return std::pair(request_.loader.Of(entry->source, entry->marked), entry->version);
    });
    for (const EntryPtr& entry : entries) {
      for (const Trait trait : kTraits) {
        if (const uint64_t hash = FileTraits::Of(*entry).HashOf(trait)) lookalikes_[hash].push_back(entry);
      }
    }
    for (const auto& [file, own] : std::views::zip(unknown_, traits)) {
      const auto is_shared = [&](Trait trait) { return lookalikes_.contains(own.HashOf(trait)); };
      if (file->entry || file->is_successor || std::ranges::any_of(kTraits, is_shared))
        doubts_.push_back({file, std::exchange(file->entry, {})});
    }
    return {};
  }

  Result<uint64_t> Fingerprint(Doubt& doubt, int64_t size) {
    if (const auto known = doubt.fingerprints.find(size); known != doubt.fingerprints.end()) return known->second;
    const std::optional<uint64_t> fingerprint = TRY(IfFound(FingerprintOf(storage_, doubt.known->file->path, size)));
    if (!fingerprint) doubt.known->state = FileState::kUnsettled;
    return doubt.fingerprints[size] = fingerprint.value_or(0);
  }

  Result<bool> StartsWith(Doubt& doubt, const LedgerEntry& entry) {
    if (entry.size > doubt.known->file->size) return false;
    // A stream marks the files that it passes over without reading them.
    if (entry.marked && entry.fingerprint == 0) return HasSameTime(entry, *doubt.known->file);
    return TRY(Fingerprint(doubt, entry.size)) == entry.fingerprint;
  }

  void Take(Doubt& doubt, EntryPtr entry, FileState state) {
    if (doubt.known->state == FileState::kUnsettled) return;
    if (state != FileState::kLinked) taken_.insert(entry->key);
    doubt.known->entry = std::move(entry);
    doubt.known->state = state;
  }

  enum class Occupant : uint8_t { kNone, kOther, kSameInode, kUnseen };

  // What is at the path that the entry's file had.
  Result<std::pair<Occupant, FileInfo>> LookAt(const LedgerEntry& entry) {
    const std::string path = request_.keys.path_of(entry.key);
    Result<std::optional<FileInfo>> found = storage_.Stat(path);
    if (FailedWith(found, ErrorKind::kPermissionDenied)) return std::pair(Occupant::kUnseen, FileInfo());
    const std::optional<FileInfo> now = TRY(std::move(found));
    // A link may have been left in its place.
    if (!now || TRY(storage_.Canonical(path)) != path) return std::pair(Occupant::kNone, FileInfo());
    return std::pair(entry.inode != 0 && IdOf(now->inode) == entry.inode ? Occupant::kSameInode : Occupant::kOther,
                     *now);
  }

  Status MatchByTrait(Doubt& doubt, Trait trait) {
    const SourceFile& file = *doubt.known->file;
    const uint64_t hash = TraitsOf(*doubt.known).HashOf(trait);
    const auto alike = lookalikes_.find(hash);
    if (alike == lookalikes_.end()) return {};
    if (doubt.own && FileTraits::Of(*doubt.own).HashOf(trait) == hash && !taken_.contains(doubt.own->key)) return {};
    // Without a time of birth, the number of an inode may be that of a file that was deleted.
    const bool is_sure = trait != Trait::kInode || file.inode.born_nanos != 0;
    for (const EntryPtr& entry : alike->second) {
      if (entry->key == doubt.known->key) continue;
      const bool is_as_long = entry->size == file.size;
      if (!is_sure && is_as_long && !HasSameTime(*entry, file)) continue;
      const bool is_equal = TRY(StartsWith(doubt, *entry));
      // In a restored volume, a correction still has to find the rows that carry its path.
      if (!is_equal && (trait == Trait::kInode || !request_.ReplacesChanged())) continue;
      const Occupant left = trait == Trait::kInode ? TRY(LookAt(*entry)).first : Occupant::kNone;
      const bool is_link = left == Occupant::kSameInode || left == Occupant::kUnseen ||
                           (trait == Trait::kInode && taken_.contains(entry->key));
      if (is_link ? !is_sure : taken_.contains(entry->key)) continue;
      const FileState state = is_equal && is_as_long ? FileState::kMoved : FileState::kChanged;
      Take(doubt, entry, is_link ? FileState::kLinked : state);
      break;
    }
    return {};
  }

  Status MatchOwnContent(Doubt& doubt) {
    if (!doubt.own || taken_.contains(doubt.own->key)) return {};
    const SourceFile& file = *doubt.known->file;
    if (doubt.own->size == file.size && TRY(StartsWith(doubt, *doubt.own))) Take(doubt, doubt.own, FileState::kTouched);
    return {};
  }

  // Whether the path has lost the content that was loaded from it. Another file may have taken its name since.
  Result<bool> IsGone(const LedgerEntry& entry) {
    const auto [occupant, now] = TRY(LookAt(entry));
    if (occupant == Occupant::kNone || occupant == Occupant::kUnseen) return occupant == Occupant::kNone;
    if (HasSameTime(entry, now) && (entry.stamp == 0 || entry.stamp == StampOf(now))) return false;
    return now.size < entry.size || TRY(IfFound(FingerprintOf(storage_, now.path, entry.size))) != entry.fingerprint;
  }

  Status MatchGoneFile(Doubt& doubt) {
    const uint64_t hash = TraitsOf(*doubt.known).HashOf(Trait::kNameAndTime);
    const auto alike = lookalikes_.find(hash);
    if (alike == lookalikes_.end()) return {};
    // Thousands may look alike, so each is looked for once.
    const auto [slot, is_first] = gone_.try_emplace(hash);
    std::multimap<uint64_t, EntryPtr>& gone = slot->second;
    for (const EntryPtr& entry : is_first ? alike->second : std::span<const EntryPtr>()) {
      if (!taken_.contains(entry->key) && TRY(IsGone(*entry))) gone.emplace(entry->fingerprint, entry);
    }
    if (gone.empty()) return {};
    for (const uint64_t fingerprint : {TRY(Fingerprint(doubt, doubt.known->file->size)), uint64_t{0}}) {
      for (auto [found, end] = gone.equal_range(fingerprint); found != end; ++found) {
        if (found->second->key == doubt.known->key || !TRY(StartsWith(doubt, *found->second))) continue;
        Take(doubt, gone.extract(found).mapped(), FileState::kMoved);
        return {};
      }
    }
    return {};
  }

  // The listing is older than the ledger. Another run may have dealt with the file since, under this key or another.
  Result<bool> IsAsListed(const SourceFile& file) {
    const std::optional<FileInfo> now = TRY(storage_.Stat(file.path));
    if (!now) return false;
    // A bucket gives the time of one object to different precisions.
    if (!file.version.empty()) return now->version == file.version;
    const bool has_only_grown =
        request_.on_change == OnChange::kAppend && now->size > file.size && IdOf(now->inode) == IdOf(file.inode);
    return has_only_grown || IsUnchanged(*now, file);
  }

  Status Conclude(Doubt& doubt) {
    KnownFile& known = *doubt.known;
    const bool is_own_free = doubt.own && !taken_.contains(doubt.own->key);
    if (known.state == FileState::kNew && is_own_free) {
      // One that gave no row has nothing to be told apart from.
      if (doubt.own->empty_reading == 0) Take(doubt, doubt.own, FileState::kChanged);
    } else if (doubt.own && known.entry != doubt.own) {
      known.is_successor = true;
      known.displaced = std::make_unique<const LedgerEntry>(*doubt.own);
    }
    if (known.state == FileState::kUnsettled || !TRY(IsAsListed(*known.file))) known.Unsettle();
    return {};
  }

  static void FindLinksAmongNew(std::vector<KnownFile>& known) {
    absl::flat_hash_set<uint64_t> inodes;
    for (KnownFile& file : known) {
      if (file.state == FileState::kNew && file.file->inode.born_nanos != 0 &&
          !inodes.insert(IdOf(file.file->inode)).second)
        file.state = FileState::kLinked;
    }
  }

  Storage& storage_;
  const Ledger& ledger_;
  const LoadRequest& request_;
  const LoadIndex* index_;
  // In the order of their keys, as are the doubts.
  std::vector<KnownFile*> unknown_;
  std::vector<Doubt> doubts_;
  // By the hash of a trait. Each is the newest under its key.
  std::unordered_map<uint64_t, std::vector<EntryPtr>> lookalikes_;
  // The same, by their fingerprints, for those whose files are gone.
  std::unordered_map<uint64_t, std::multimap<uint64_t, EntryPtr>> gone_;
  // The keys of the entries that have their file.
  absl::flat_hash_set<std::string> taken_;
};

}  // namespace

Result<std::vector<KnownFile>> Recognize(Env env, const Ledger& ledger, std::span<const SourceFile> files,
                                         const LoadRequest& request, const LoadIndex* index) {
  std::vector<KnownFile> known;
  known.reserve(files.size());
  for (const SourceFile& file : files) known.push_back({&file, request.keys.key_of(file.path)});
  // The index would take a file that was changed back for loaded.
  TRY(Recognizer(env, ledger, request, request.ReplacesChanged() ? nullptr : index).Run(known));
  for (KnownFile& file : known) {
    file.may_lack_parts = file.entry && file.state != FileState::kLinked &&
                          !LoadedParts::Covers(file.entry->parts, request.loader.selection);
    const Status found = FindGrowth(env, request, file);
    if (!found) return WithShownPath(found.error(), file.file->path, file.file->shown);
  }
  return known;
}

}  // namespace lakeload
