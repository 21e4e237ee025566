#include "sources/http/repeats.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <map>

namespace lakeload {
namespace {

constexpr size_t kMostSeen = 50'000;

bool IsBelow(std::string_view seen, Int128 floor) {
  const std::optional<NumberText> cursor = NumberText::Parse(seen.substr(0, seen.find(' ')));
  return cursor && cursor->Unscaled(0, /*round=*/false).value_or(kNoCursor) < floor;
}

}  // namespace

Status RepeatFilter::Add(std::string_view record, std::string_view content, std::string_view key, Int128 cursor) {
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  TRY(entries_->AppendItem(Entry{cursor, {hash.low64, hash.high64}, XXH3_64bits(content.data(), content.size())}));
  drops_.push_back(false);
  return records_.Add(record);
}

// Each pass takes a share of the keys, to bound the memory.
Status RepeatFilter::KeepLatestOfEachKey(Latest latest) {
  constexpr uint64_t kKeysPerPass = 500'000;
  const uint64_t passes = (drops_.size() / kKeysPerPass) + 1;
  for (uint64_t pass = 0; pass < passes; ++pass) {
    std::map<std::pair<uint64_t, uint64_t>, std::pair<Int128, size_t>> winners;
    size_t next_row = 0;
    TRY(entries_->EachItem<Entry>([&](const Entry& entry) -> Status {
      const bool counts = latest == Latest::kByCursor && entry.cursor != kNoCursor;
      const std::pair version(counts ? entry.cursor : -kNoCursor, next_row++);
      if (entry.key.first % passes != pass) return {};
      const auto [known, is_new] = winners.try_emplace(entry.key, version);
      if (!is_new) drops_[std::min(known->second, version).second] = true;
      known->second = std::max(known->second, version);
      return {};
    }));
  }
  return {};
}

Status RepeatFilter::Finish(ApiPoll& poll, Int128 floor) {
  std::map<std::string, int64_t> unmatched;
  // Where rows are merged, only this read's versions are remembered, as a record may change back to an earlier one.
  std::vector<std::string> remembered;
  for (const std::string& seen : poll.position.seen) {
    ++unmatched[seen];
    if (!poll.merges && !IsBelow(seen, floor)) remembered.push_back(seen);
  }
  size_t next_row = 0;
  TRY(entries_->EachItem<Entry>([&](const Entry& entry) -> Status {
    const size_t row = next_row++;
    if (drops_[row] || (entry.cursor < floor && unmatched.empty())) return {};
    std::string text = Format("{} {:x}", DecimalToText(entry.cursor, 0), entry.content);
    const auto seen = unmatched.find(text);
    drops_[row] = seen != unmatched.end() && seen->second-- > 0;
    if (entry.cursor < floor || (drops_[row] && !poll.merges)) return {};
    if (remembered.size() < kMostSeen) {
      remembered.push_back(std::move(text));
    } else if (!poll.merges) {
      return Fail(kInvalidCursor,
                  "Over {} records have the last cursor, lie in the look-back or have no cursor, which are too many to "
                  "tell from new ones. Give primaryKeys, a finer cursor or a shorter lookBack.",
                  kMostSeen);
    }
    return {};
  }));
  // A read without news needs no commit.
  if (std::ranges::contains(drops_, false)) poll.position.seen = std::move(remembered);
  return records_.Drop(drops_);
}

}  // namespace lakeload
