#include "sources/http/reply_json.h"

#include <algorithm>

#include "base/text.h"

namespace lakeload {
namespace {

constexpr size_t kMostTreeBytes = 64 << 20;
constexpr size_t kMostRecordBytes = 256 << 20;
constexpr size_t kMostLevels = 1000;

const JsonNode kAbsent;

Failure NotJsonFailure() { return Fail(kUnexpectedReply, "The reply is not whole JSON."); }

// Any other character of a record is only copied.
bool ShapesRecord(char c) {
  return c == '"' || c == '\\' || c == '{' || c == '}' || c == '[' || c == ']' || c == '\n' || c == '\r';
}

}  // namespace

Result<FieldPath> ParseFieldPath(std::string_view option, std::string_view text) {
  const bool has_root = text == "$" || text.starts_with("$.") || text.starts_with("$[");
  const JsonPath path = TRY(ParseJsonPath(has_root ? std::string(text) : Format("$.{}", text)));
  if (path && !std::ranges::contains(*path, PathStep::Kind::kEach, &PathStep::kind)) return *path;
  return Fail("INVALID_OPTIONS", "{} must lead to one place in the JSON, as 'data.items' and \"$['a.b'][0]\" do.",
              option);
}

const JsonNode& Member(const JsonNode& object, std::string_view name) {
  const auto found = std::ranges::find(object.children, name, &JsonNode::key);
  return found == object.children.end() ? kAbsent : *found;
}

const JsonNode& Member(const JsonNode& root, const FieldPath& path) {
  const JsonNode* node = &root;
  for (const PathStep& step : path) {
    if (step.kind != PathStep::Kind::kIndex) {
      node = &Member(*node, step.name);
    } else {
      const bool is_there = node->kind == JsonNode::Kind::kArray && step.index < std::ssize(node->children);
      node = is_there ? &node->children[step.index] : &kAbsent;
    }
  }
  return *node;
}

const std::string& TextOf(const JsonNode& node) {
  return node.kind == JsonNode::Kind::kNull ? kAbsent.text : node.text;
}

Result<JsonNode> ParseReply(Spool& body) {
  std::optional<JsonNode> tree = JsonNode::Parse(TRY(body.Start(kMostTreeBytes)));
  if (!tree) return NotJsonFailure();
  return *std::move(tree);
}

bool RecordSplitter::IsAtPath() const {
  return std::ranges::equal(levels_, path_, [](const Level& level, const PathStep& step) {
    return step.kind == PathStep::Kind::kIndex ? !level.is_object && level.index == step.index
                                               : level.is_object && level.key == step.name;
  });
}

bool RecordSplitter::TakeInString(char c, std::string& text) {
  text += c;
  is_in_string_ = is_escaped_ || c != '"';
  is_escaped_ = !is_escaped_ && c == '\\';
  return !is_in_string_;
}

Status RecordSplitter::EndRecord() {
  TRY(handler_(record_.starts_with('{') ? record_ : Format(R"({{"value":{}}})", record_)));
  record_.clear();
  if (list_ != List::kOutside) list_ = List::kAfterRecord;
  return {};
}

Status RecordSplitter::TakeInRecord(char c) {
  if (is_in_string_) {
    if (c == '\n' || c == '\r') return NotJsonFailure();
    return TakeInString(c, record_) && record_depth_ == 0 ? EndRecord() : Status();
  }
  if (record_depth_ == 0 && !record_.empty() && (c == ',' || c == ']' || IsAsciiSpace(c))) {
    TRY(EndRecord());
    return TakeInList(c);
  }
  record_ += IsAsciiSpace(c) ? ' ' : c;
  is_in_string_ = c == '"';
  if (c == '{' || c == '[') ++record_depth_;
  if (c != '}' && c != ']') return {};
  if (--record_depth_ < 0) return NotJsonFailure();
  return record_depth_ == 0 ? EndRecord() : Status();
}

Status RecordSplitter::TakeInList(char c) {
  if (IsAsciiSpace(c)) return {};
  if (c == ']' && list_ != List::kAfterComma) {
    list_ = List::kOutside;
  } else if (c == ',' && list_ == List::kAfterRecord) {
    list_ = List::kAfterComma;
  } else {
    return c == ']' || c == ',' || list_ == List::kAfterRecord ? NotJsonFailure() : TakeInRecord(c);
  }
  return {};
}

Status RecordSplitter::TakeOutside(char c) {
  if (is_in_string_) {
    if (TakeInString(c, around_) && std::exchange(expects_key_, false))
      levels_.back().key = JsonNode::Parse(std::string_view(around_).substr(string_start_)).value_or(kAbsent).text;
    return {};
  }
  if (IsAsciiSpace(c)) return {};
  const bool opens = c == '{' || c == '[';
  // Only where the records are all that there is may several values follow each other, as in JSON Lines.
  if (levels_.empty() && (!opens || (!around_.empty() && !path_.empty()))) return NotJsonFailure();
  const bool is_wanted = (std::exchange(expects_value_, false) || levels_.empty()) && IsAtPath();
  has_found_ |= is_wanted && (opens || c == 'n');
  if (is_wanted && opens) {
    if (!levels_.empty() || around_.empty()) around_ += c == '[' ? "[]" : "{}";
    if (c == '{') return TakeInRecord(c);
    list_ = List::kAtStart;
    return {};
  }
  string_start_ = around_.size();
  around_ += c;
  is_in_string_ = c == '"';
  if (opens) levels_.push_back({.is_object = c == '{'});
  if (levels_.size() > kMostLevels) return NotJsonFailure();
  if (c == '}' || c == ']') levels_.pop_back();
  if (c == ',') ++levels_.back().index;
  if (c != '"') expects_key_ = (opens || c == ',') && levels_.back().is_object;
  expects_value_ = c == ':' || ((opens || c == ',') && !levels_.back().is_object);
  return {};
}

Status RecordSplitter::Take(std::string_view piece) {
  for (; !piece.empty(); piece.remove_prefix(1)) {
    if (record_depth_ > 0 && !is_escaped_) {
      const size_t plain = std::ranges::find_if(piece, ShapesRecord) - piece.begin();
      record_ += piece.substr(0, plain);
      piece.remove_prefix(plain);
      if (piece.empty()) break;
    }
    const char c = piece[0];
    TRY(!record_.empty() ? TakeInRecord(c) : list_ != List::kOutside ? TakeInList(c) : TakeOutside(c));
  }
  if (record_.size() > kMostRecordBytes || around_.size() > kMostTreeBytes)
    return Fail(kUnexpectedReply, "The reply has a record of over 256 MiB, or over 64 MiB beside its records.");
  return {};
}

Result<JsonNode> RecordSplitter::Finish() {
  std::optional<JsonNode> around = JsonNode::Parse(around_);
  if (!around || !record_.empty() || list_ != List::kOutside) return NotJsonFailure();
  return *std::move(around);
}

}  // namespace lakeload
