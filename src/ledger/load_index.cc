#include "ledger/load_index.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <set>

#include "ledger/loaded_parts.h"
#include "ledger/segment.h"

namespace lakeload {
namespace {

// With 128 bits, no new file is ever taken for a loaded one.
using Digest = std::pair<uint64_t, uint64_t>;

Digest DigestOf(std::string_view key, int64_t size, int64_t modified_micros, uint64_t stamp) {
  const XXH128_hash_t text = XXH3_128bits(key.data(), key.size());
  const std::array<uint64_t, 5> all = {text.low64, text.high64, static_cast<uint64_t>(size),
                                       static_cast<uint64_t>(modified_micros), stamp};
  const XXH128_hash_t hash = XXH3_128bits(all.data(), sizeof(all));
  return {hash.low64, hash.high64};
}

uint64_t HashOf(std::string_view key) { return XXH3_64bits(key.data(), key.size()); }

}  // namespace

struct LoadIndex::Digests {
  std::set<std::string> segments;
  absl::flat_hash_map<Digest, int64_t> loads;
  // Of archives and workbooks, whose newest entry says what is loaded.
  struct PartsLoad {
    int64_t version = INT64_MIN;
    // Nothing if the loader may select other parts.
    std::optional<int64_t> time;
  };
  absl::flat_hash_map<Digest, PartsLoad> parts_loads;
  // When the entries that have no stamp were written.
  absl::flat_hash_map<Digest, int64_t> unstamped;
  // Of keys, traits and contents.
  absl::flat_hash_set<uint64_t> hashes;
};

LoadIndex::LoadIndex(LoaderInfo loader, std::string key_prefix)
    : loader_(std::move(loader)), key_prefix_(std::move(key_prefix)), digests_(std::make_unique<Digests>()) {}

LoadIndex::~LoadIndex() = default;

// A few entries at a time, so that the tables' memory is fetched while the next ones are hashed.
Status LoadIndex::Read(const Snapshot& table, const Segment& segment) {
  constexpr size_t kAhead = 64;
  std::vector<uint64_t> hashes;
  std::vector<std::pair<Digest, int64_t>> loads;
  for (SegmentCursor cursor = TRY(SegmentCursor::Open(table, segment)); !cursor.at_end();) {
    const FileTraits file = cursor.traits();
    const auto add = [&](uint64_t hash) {
      if (hash != 0) digests_->hashes.prefetch(hashes.emplace_back(hash));
    };
    add(HashOf(file.key));
    add(cursor.content_hash());
    for (const Trait trait : kTraits) add(file.HashOf(trait));
    if (loader_.Of(cursor.source(), segment.marked) == Ownership::kOwn && loader_.Trusts(cursor.empty_reading())) {
      const bool was_read = cursor.source() == loader_.source && !segment.marked;
      const Digest digest = DigestOf(file.key, file.size, file.modified_micros, cursor.stamp());
      if (cursor.stamp() == 0) digests_->unstamped[digest] = cursor.loaded_micros();
      const int64_t time = was_read ? cursor.loaded_micros() : INT64_MAX;
      if (cursor.has_parts()) {
        const LedgerEntry entry = cursor.entry();
        const bool covers = LoadedParts::Covers(entry.parts, loader_.selection);
        Digests::PartsLoad& newest = digests_->parts_loads[digest];
        if (entry.version > newest.version) newest = {entry.version, covers ? std::optional(time) : std::nullopt};
      } else {
        digests_->loads.prefetch(loads.emplace_back(digest, time).first);
      }
    }
    TRY(cursor.Advance());
    if (hashes.size() < kAhead && !cursor.at_end()) continue;
    digests_->hashes.insert(hashes.begin(), hashes.end());
    for (const auto& [digest, time] : loads) {
      int64_t& known = digests_->loads.try_emplace(digest, time).first->second;
      known = std::min(known, time);
    }
    hashes.clear();
    loads.clear();
  }
  return {};
}

Status LoadIndex::CatchUp(const Ledger& ledger) {
  if (ledger_ && !ledger.Continues(*ledger_)) {
    digests_ = std::make_unique<Digests>();
    ++generation_;
  }
  ledger_ = ledger;
  std::set<std::string> covered;
  std::vector<const Segment*> unread;
  size_t entries = digests_->loads.size();
  for (const Segment& segment : ledger.manifest().segments) {
    if (segment.max_key < key_prefix_ || segment.min_key.substr(0, key_prefix_.size()) > key_prefix_) continue;
    covered.insert(segment.name);
    if (!Covers(segment)) entries += unread.emplace_back(&segment)->entries;
  }
  if (digests_->loads.empty()) {
    digests_->loads.reserve(entries);
    digests_->hashes.reserve(4 * entries);
  }
  for (const Segment* segment : unread) TRY(Read(ledger.table(), *segment));
  digests_->segments = std::move(covered);
  return {};
}

std::optional<int64_t> LoadIndex::LoadedAt(std::string_view key, int64_t size, int64_t modified_micros, uint64_t stamp,
                                           const Inode& inode) const {
  Digest digest = DigestOf(key, size, modified_micros, stamp);
  if (!digests_->unstamped.empty() && !digests_->loads.contains(digest) && !digests_->parts_loads.contains(digest)) {
    digest = DigestOf(key, size, modified_micros, 0);
    const auto written = digests_->unstamped.find(digest);
    if (written == digests_->unstamped.end() || !HasStayedSince(written->second, inode)) return std::nullopt;
  }
  if (const auto parts = digests_->parts_loads.find(digest); parts != digests_->parts_loads.end())
    return parts->second.time;
  const auto found = digests_->loads.find(digest);
  return found == digests_->loads.end() ? std::nullopt : std::optional(found->second);
}

bool LoadIndex::Covers(const Segment& segment) const { return digests_->segments.contains(segment.name); }
bool LoadIndex::MayHold(std::string_view key) const { return digests_->hashes.contains(HashOf(key)); }
bool LoadIndex::MayHold(uint64_t hash) const { return digests_->hashes.contains(hash); }

}  // namespace lakeload
