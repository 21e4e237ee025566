#include "sources/http/cursor.h"

#include <algorithm>

#include "base/text.h"
#include "plan/reader_call.h"
#include "types/calendar.h"
#include "types/text/datetime_text.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

using Kind = CursorValue::Kind;

constexpr int kScale = 6;
constexpr Int128 kOne = kMicrosPerSecond;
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

TypeKind TypeOf(const CursorValue& cursor, const std::string& text) {
  if (cursor.kind == Kind::kTime && !ParseSqlTimestamp(text).value_or(DatetimeText()).has_nanos)
    return TypeKind::kTimestamp;
  const bool is_count = cursor.kind == Kind::kNumber && ParseCount(text) && cursor.ToText() == text;
  return is_count ? TypeKind::kLong : TypeKind::kString;
}

// A number that is a little ahead of the present, in seconds, milliseconds or microseconds since 1970, is that time.
Int128 NotPastNow(Int128 millionths, int64_t now_micros) {
  for (const Int128 scale : {1, 1000, 1'000'000}) {
    const Int128 now = now_micros * scale;
    if (millionths > now && millionths - now < kMicrosPerDay * scale) return now;
  }
  return millionths;
}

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
  // As a pipeline's file gives it.
  if (name->starts_with('`')) {
    const std::vector<std::string> names = TRY(ParseNames(*name));
    if (names.size() > 1) return Fail(kInvalidCursor, "A stream over an API has only one cursor.");
    return FieldPath{{.name = names[0]}};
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
    if (!filter.floor_)
      return Fail("INVALID_OPTIONS", "startValue is a number, or a time such as '2026-10-24T08:30:00Z'.");
  }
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
  const TypeKind type = TypeOf(*cursor, field.text);
  type_ = !highest_ || type == type_ ? type : TypeKind::kString;
  if (!highest_ || cursor->millionths > highest_->millionths) highest_ = cursor;
  return cursor;
}

Status CursorFilter::Take(std::string_view record) {
  const std::optional<JsonNode> tree = JsonNode::Parse(record);
  if (!tree) return Fail(kUnexpectedReply, "A record is not valid JSON.");
  const std::optional<CursorValue> cursor = TRY(CursorOf(*tree));
  if (cursor && floor_ && cursor->millionths < floor_->millionths) return {};
  std::string content;
  AppendCanonical(*tree, content);
  std::string identity;
  for (const std::string& key : keys_) {
    const auto field =
        std::ranges::find_if(tree->children, [&](const JsonNode& one) { return EqualsIgnoreCase(one.key, key); });
    if (field == tree->children.end() || field->kind == JsonNode::Kind::kNull)
      return Fail("INVALID_OPTIONS", "A record has no value for {}, which is among primaryKeys.", QuoteName(key));
    AppendJsonString(field->ToText(false), identity);
  }
  return repeats_.Add(record, content, identity, cursor ? cursor->millionths : kNoCursor);
}

// A record that is dated ahead would hide all changes until then, and one that changed during the read would hide
// earlier changes on the pages before it. So the floor is never past the start of the read.
Result<std::optional<CursorValue>> CursorFilter::NextFloor() const {
  if (!highest_) return floor_;
  CursorValue next = *highest_;
  if (next.kind == Kind::kNumber) {
    const Int128 back = kOne * TRY(options_.Count("lookBack", poll_.merges ? 1000 : 0));
    next.millionths = std::max(NotPastNow(next.millionths, now_micros_) - back, std::min<Int128>(next.millionths, 0));
  } else {
    const int64_t back = TRY(options_.Duration("lookBack", poll_.merges ? 10 * kMicrosPerMinute : 0));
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
  // As text, numbers and times with several zones or lengths would be out of order.
  if (type_ != TypeKind::kString) {
    poll_.layout.cursor_field = path_;
    poll_.layout.cursor_type = type_;
  }
  const std::optional<CursorValue> floor = TRY(NextFloor());
  // One that is still startValue is not stored, as its text would be rounded.
  if (floor && (!floor_ || floor->millionths != floor_->millionths)) poll_.position.cursor = floor->ToText();
  // A record that changes during a read may be on two pages.
  if (!keys_.empty()) TRY(repeats_.KeepLatestOfEachKey(RepeatFilter::Latest::kByCursor));
  return repeats_.Finish(poll_, floor ? floor->millionths : -kNoCursor);
}

}  // namespace lakeload
