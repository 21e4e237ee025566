#include "sources/http/cursor.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/text.h"
#include "types/calendar.h"
#include "types/text/datetime_text.h"

namespace lakeload {
namespace {

using Kind = CursorValue::Kind;

constexpr std::string_view kInvalidCursor = "INVALID_CURSOR_COLUMNS";
constexpr int kScale = 6;
constexpr Int128 kOne = kMicrosPerSecond;
// It stands for NULL, so that such a record is in every look-back.
constexpr Int128 kNoCursor = kPowersOfTen[37];
constexpr size_t kMostSeen = 50'000;
constexpr size_t kDateLength = 10;
constexpr size_t kTimeLength = 19;

Int128 UnitOf(Kind kind) { return kind == Kind::kDate ? kMicrosPerDay : kOne; }

Int128 RoundedDown(Int128 value, Int128 unit) { return value - (((value % unit) + unit) % unit); }

// The same for a record whose fields come in another order, or that has gained one without a value.
void AppendCanonical(const JsonNode& node, std::string& out) {
  if (node.kind < JsonNode::Kind::kArray) return node.AppendTo(out, /*as_doubles=*/false);
  const bool is_object = node.kind == JsonNode::Kind::kObject;
  std::vector<const JsonNode*> children;
  for (const JsonNode& child : node.children) {
    if (!is_object || child.kind != JsonNode::Kind::kNull) children.push_back(&child);
  }
  if (is_object) std::ranges::stable_sort(children, {}, &JsonNode::key);
  out += is_object ? '{' : '[';
  for (const JsonNode* child : children) {
    AppendJsonString(child->key, out);
    AppendCanonical(*child, out);
  }
  out += '}';
}

std::string SeenText(Int128 cursor, uint64_t hash) { return Format("{} {:x}", DecimalToText(cursor, 0), hash); }

}  // namespace

std::optional<CursorValue> CursorValue::Parse(std::string_view text) {
  if (const std::optional<NumberText> number = NumberText::Parse(text)) {
    const Parsed<Int128> scaled = number->Unscaled(kScale, /*round=*/true);
    if (!scaled || *scaled >= kNoCursor || *scaled <= -kNoCursor) return std::nullopt;
    return CursorValue{Kind::kNumber, *scaled};
  }
  if (text.size() < kDateLength || text[4] != '-') return std::nullopt;
  const std::optional<DatetimeText> time = ParseSqlTimestamp(text);
  const Parsed<int64_t> micros = time ? time->To(TypeKind::kTimestamp, {}) : std::unexpected(Misfit::kMalformed);
  if (!micros) return std::nullopt;
  return CursorValue{time->has_time ? (time->zone ? Kind::kTime : Kind::kLocalTime) : Kind::kDate, *micros};
}

std::string CursorValue::ToText() const {
  const Int128 whole = RoundedDown(millionths, UnitOf(kind));
  if (kind == Kind::kNumber) return DecimalToText(whole / kOne, 0);
  std::string text = TimestampToText(static_cast<int64_t>(whole)).substr(0, kTimeLength);
  text[kDateLength] = 'T';
  return kind == Kind::kDate ? text.substr(0, kDateLength) : text + (kind == Kind::kTime ? "Z" : "");
}

Result<FieldPath> CursorPath(const ApiOptions& options) {
  const std::optional<std::string> name = options.Text("cursorColumn");
  if (!name) {
    return Fail(kInvalidCursor,
                "A stream needs cursorColumn, a field that rises with each change. Without one, use a materialized "
                "view.");
  }
  FieldPath path = TRY(ParseFieldPath("cursorColumn", *name));
  if (path.empty() || std::ranges::contains(path, PathStep::Kind::kIndex, &PathStep::kind))
    return Fail(kInvalidCursor, "cursorColumn is a field of the record, or of an object in it.");
  return path;
}

Result<CursorFilter> CursorFilter::For(const ApiOptions& options, int64_t now_micros, ApiPoll& poll, Records& records) {
  CursorFilter filter(options, poll, records);
  filter.path_ = TRY(CursorPath(options));
  filter.keys_ = TRY(options.Keys());
  filter.now_micros_ = now_micros;
  if (!poll.position.cursor.empty()) {
    filter.floor_ = CursorValue::Parse(poll.position.cursor);
    if (!filter.floor_) return DamagedPositionFailure();
  } else if (const std::optional<std::string> start = options.Text("startValue")) {
    filter.floor_ = CursorValue::Parse(*start);
    if (!filter.floor_) return Fail("INVALID_OPTIONS", "startValue is a number, or a time such as '2026-10-24T08:30:00Z'.");
  }
  if (poll.may_repeat) poll.position.seen.clear();
  for (const std::string& seen : poll.position.seen) ++filter.unmatched_[seen];
  return filter;
}

std::optional<CursorValue> CursorFilter::AskFrom() const {
  // One step lower, as the API may take it to mean "after". No API has to understand -1.
  if (!floor_ || (floor_->kind == Kind::kNumber && floor_->millionths >= 0 && floor_->millionths < kOne))
    return floor_ && floor_->millionths == 0 ? std::nullopt : floor_;
  return CursorValue{floor_->kind, floor_->millionths - UnitOf(floor_->kind)};
}

Result<std::optional<CursorValue>> CursorFilter::CursorOf(const JsonNode& record) {
  const JsonNode& field = Member(record, path_);
  if (field.kind == JsonNode::Kind::kNull) return std::nullopt;
  const std::optional<CursorValue> cursor = CursorValue::Parse(field.text);
  const std::optional<CursorValue>& other = highest_ ? highest_ : floor_;
  if (!cursor || (other && (other->kind == Kind::kNumber) != (cursor->kind == Kind::kNumber))) {
    return Fail(kInvalidCursor,
                "The cursor and startValue must all be numbers, or all times such as 2026-10-24T08:30:00Z, but a "
                "record has {}.",
                Quoted(field.ToText(false)));
  }
  if (!highest_ || cursor->millionths > highest_->millionths) highest_ = cursor;
  has_only_micros_ = has_only_micros_ && cursor->kind == Kind::kTime && !ParseSqlTimestamp(field.text)->has_nanos;
  return cursor;
}

Status CursorFilter::Take(std::string_view record) {
  const std::optional<JsonNode> tree = JsonNode::Parse(record);
  if (!tree) return Fail(kUnexpectedReply, "A record is not valid JSON.");
  const std::optional<CursorValue> cursor = TRY(CursorOf(*tree));
  if (cursor && floor_ && cursor->millionths < floor_->millionths) return {};
  std::string identity;
  if (!poll_.may_repeat) AppendCanonical(*tree, identity);
  for (const std::string& key : keys_) {
    const auto field = std::ranges::find_if(tree->children, [&](const JsonNode& one) { return EqualsIgnoreCase(one.key, key); });
    if (field == tree->children.end() || field->kind == JsonNode::Kind::kNull)
      return Fail("INVALID_OPTIONS", "A record has no value for {}, which is among primaryKeys.", QuoteName(key));
    AppendJsonString(field->ToText(false), identity);
  }
  const XXH128_hash_t hash = XXH3_128bits(identity.data(), identity.size());
  const Entry entry{cursor ? cursor->millionths : kNoCursor, {hash.low64, hash.high64}};
  if (const auto seen = unmatched_.find(SeenText(entry.cursor, hash.low64)); seen != unmatched_.end() && seen->second-- > 0)
    return {};
  TRY(entries_->Append({reinterpret_cast<const char*>(&entry), sizeof(entry)}));
  return records_.Add(record);
}

Status CursorFilter::EachEntry(const std::function<Status(const Entry&)>& visit) {
  const auto visit_block = [&](std::string_view block) -> Status {
    for (Entry entry; !block.empty(); block.remove_prefix(sizeof(entry))) {
      block.copy(reinterpret_cast<char*>(&entry), sizeof(entry));
      TRY(visit(entry));
    }
    return {};
  };
  return entries_->EachBlock(visit_block, sizeof(Entry));
}

// A record that changes during a read may be on two pages. Each pass takes a share of the keys, to bound the memory.
Status CursorFilter::KeepLatestOfEachKey() {
  constexpr uint64_t kKeysPerPass = 500'000;
  std::vector<bool> drops(records_.size());
  const uint64_t passes = (drops.size() / kKeysPerPass) + 1;
  for (uint64_t pass = 0; pass < passes; ++pass) {
    std::map<std::pair<uint64_t, uint64_t>, std::pair<Int128, size_t>> latest;
    size_t next_row = 0;
    TRY(EachEntry([&](const Entry& entry) -> Status {
      const std::pair version(entry.cursor == kNoCursor ? -kNoCursor : entry.cursor, next_row++);
      if (entry.hash.first % passes != pass) return {};
      const auto [known, is_new] = latest.try_emplace(entry.hash, version);
      if (!is_new) drops[std::min(known->second, version).second] = true;
      known->second = std::max(known->second, version);
      return {};
    }));
  }
  return records_.Drop(drops);
}

Status CursorFilter::RememberFrom(Int128 floor) {
  std::vector<std::string>& seen = poll_.position.seen;
  std::erase_if(seen, [&](std::string_view text) {
    const std::optional<NumberText> cursor = NumberText::Parse(text.substr(0, text.find(' ')));
    return cursor && cursor->Unscaled(0, /*round=*/false).value_or(kNoCursor) < floor;
  });
  return EachEntry([&](const Entry& entry) -> Status {
    if (entry.cursor >= floor) seen.push_back(SeenText(entry.cursor, entry.hash.first));
    if (seen.size() <= kMostSeen) return {};
    return Fail(kInvalidCursor,
                "Over {} records have the last cursor, lie in the look-back or have no cursor, which are too many to "
                "tell from new ones. Give primaryKeys, a finer cursor or a shorter lookBack.",
                kMostSeen);
  });
}

Result<std::optional<CursorValue>> CursorFilter::NextFloor() const {
  if (!highest_) return floor_;
  CursorValue next = *highest_;
  if (next.kind == Kind::kNumber) {
    const Int128 back = kOne * TRY(options_.Count("lookBack", poll_.may_repeat ? 1000 : 0));
    next.millionths = std::max(next.millionths - back, std::min<Int128>(next.millionths, 0));
  } else {
    // A record that is dated ahead would hide all changes until then, and one that changed during the read would hide
    // earlier changes on the pages before it.
    const int64_t back = TRY(options_.Duration("lookBack", poll_.may_repeat ? 10 * kMicrosPerMinute : 0));
    next.millionths = std::max(std::min(next.micros(), now_micros_) - back, ToDays({2, 1, 1}) * kMicrosPerDay);
  }
  next.millionths = RoundedDown(next.millionths, UnitOf(next.kind));
  return floor_ && floor_->millionths >= next.millionths ? floor_ : next;
}

Status CursorFilter::Finish() {
  if (!highest_ && !floor_ && records_.size() > 0) {
    return Fail(kInvalidCursor, "No record has a value for the cursor {}. Check its spelling and letter case.",
                Quoted(options_.Text("cursorColumn").value_or("")));
  }
  // As text, times with several zones or lengths would be out of order.
  if (highest_ && has_only_micros_) poll_.layout.time_field = path_;
  const std::optional<CursorValue> floor = TRY(NextFloor());
  // One that is still startValue is not stored, as its text would be rounded.
  if (floor && (!floor_ || floor->millionths != floor_->millionths)) poll_.position.cursor = floor->ToText();
  if (!poll_.may_repeat) return RememberFrom(floor ? floor->millionths : -kNoCursor);
  return keys_.empty() ? Status() : KeepLatestOfEachKey();
}

}  // namespace lakeload
