#include "formats/json/records.h"

#include <algorithm>
#include <bitset>
#include <charconv>

#include "base/text.h"

namespace lakeload {
namespace {

constexpr size_t kNone = std::string_view::npos;
using Outcome = JsonExtent::Outcome;

// The size of the comment that `text` starts with: 0 for none, kNone if it is cut off.
size_t CommentSize(std::string_view text, const JsonOptions& options) {
  if (!options.comments || !text.starts_with('/')) return 0;
  if (text.size() == 1) return kNone;
  if (text[1] == '/') return text.find_first_of("\r\n");
  if (text[1] != '*') return 0;
  const size_t end = text.find("*/", 2);
  return end == kNone ? kNone : end + 2;
}

// The offset of the quote that closes the string at `start`, or of the line end that breaks it, or past the text.
size_t StringEnd(std::string_view text, size_t start, bool may_span_lines) {
  const char quote = text[start];
  size_t at = start + 1;
  while (at < text.size() && text[at] != quote && (may_span_lines || (text[at] != '\n' && text[at] != '\r')))
    at += text[at] == '\\' ? 2 : 1;
  return at;
}

constexpr size_t kEscapeSize = 6;

// The UTF-16 code unit of the `\uXXXX` that `text` starts with, or 0.
uint16_t EscapedUnit(std::string_view text) {
  if (text.size() < kEscapeSize || !text.starts_with("\\u")) return 0;
  uint16_t unit = 0;
  const char* const end = text.begin() + kEscapeSize;
  return std::from_chars(text.begin() + 2, end, unit, 16).ptr == end ? unit : 0;
}

void AppendStandardString(std::string_view inner, const JsonOptions& options, std::string& out) {
  out += '"';
  std::string_view half = options.any_escape ? FindHalfSurrogate(inner) : "";
  for (size_t i = 0; i < inner.size(); ++i) {
    const char next = i + 1 < inner.size() ? inner[i + 1] : '\0';
    if (!half.empty() && &inner[i] == half.begin()) {
      out += "\\\\";
      half = FindHalfSurrogate(inner.substr(i + kEscapeSize));
    } else if (inner[i] == '\\' && (std::string_view("\"\\/bfnrtu").contains(next) ||
                                    !(options.any_escape || (next == '\'' && options.single_quotes)))) {
      out += inner.substr(i++, 2);
    } else if (inner[i] == '"') {
      out += "\\\"";
    } else if (static_cast<uint8_t>(inner[i]) < ' ' && options.control_characters) {
      out += Format("\\u{:04x}", int{inner[i]});
    } else if (inner[i] != '\\') {
      out += inner[i];
    }
  }
  out += '"';
}

bool IsNameCharacter(char c) {
  return IsAsciiLetter(c) || IsDigit(c) || c < 0 || std::string_view("_$@#*+-").contains(c);
}

}  // namespace

JsonExtent JsonExtent::Of(std::string_view text, const JsonOptions& options) {
  std::bitset<kMaxDataNesting + 1> is_array;
  size_t depth = 0;
  char previous = ':';
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    switch (c) {
      case '\'':
        if (!options.single_quotes) break;
        [[fallthrough]];
      case '"':
        at = StringEnd(text, at, options.control_characters && options.multi_line);
        if (at >= text.size()) return {};
        if (text[at] != c) return {Outcome::kBroken, at};
        if (depth == 0) return {Outcome::kClosed, at + 1};
        break;
      case '{':
      case '[':
        // This shows where a record that was cut short runs into the next.
        if (previous != ':' && !(is_array[depth] && (previous == '[' || previous == ',')))
          return {Outcome::kBroken, at};
        if (++depth > kMaxDataNesting) return {Outcome::kTooDeep, at};
        is_array[depth] = c == '[';
        break;
      case '}':
      case ']':
        if (depth <= 1) return {depth == 1 ? Outcome::kClosed : Outcome::kBroken, at + 1};
        --depth;
        break;
      case '/':
        if (const size_t size = CommentSize(text.substr(at), options); size > 0) {
          if (size == kNone) return {};
          at += size - 1;
          continue;
        }
        break;
      default:
        if (depth == 0) return {Outcome::kBroken, 0};
        if (IsAsciiSpace(c)) continue;
    }
    previous = c;
  }
  return {};
}

std::optional<std::string> ToStandardJson(std::string_view record, const JsonOptions& options) {
  std::string out;
  for (std::string_view rest = record; !rest.empty();) {
    size_t size = std::min(CommentSize(rest, options), rest.size());
    if (size > 0) {
      out += ' ';
    } else if (rest[0] == '"' || (rest[0] == '\'' && options.single_quotes)) {
      size = StringEnd(rest, 0, true) + 1;
      if (size > rest.size()) return std::nullopt;
      AppendStandardString(rest.substr(1, size - 2), options, out);
    } else {
      size = std::max<size_t>(1, static_cast<size_t>(std::ranges::find_if_not(rest, IsNameCharacter) - rest.begin()));
      const size_t next =
          IsNameCharacter(rest[0]) && options.unquoted_names ? rest.find_first_not_of(" \t\r\n", size) : kNone;
      const std::string_view quote = next != kNone && rest[next] == ':' ? "\"" : "";
      out.append(quote).append(rest.substr(0, size)).append(quote);
    }
    rest.remove_prefix(size);
  }
  if (out == record) return std::nullopt;
  return out;
}

std::string_view FindHalfSurrogate(std::string_view text) {
  const auto is_first_half = [](uint16_t unit) { return unit >= 0xD800 && unit < 0xDC00; };
  const auto is_second_half = [](uint16_t unit) { return unit >= 0xDC00 && unit < 0xE000; };
  for (size_t at = text.find('\\'); at != kNone; at = text.find('\\', at + 2)) {
    const uint16_t unit = EscapedUnit(text.substr(at));
    if (is_first_half(unit) && is_second_half(EscapedUnit(text.substr(at + kEscapeSize)))) {
      at += kEscapeSize;
    } else if (is_first_half(unit) || is_second_half(unit)) {
      return text.substr(at, kEscapeSize);
    }
  }
  return {};
}

Failure TooDeepFailure() {
  return Fail("NESTING_TOO_DEEP", "values nest more than {} deep, which is the limit.", kMaxDataNesting);
}

Status JsonRecords::Open(InputFile& file, const ReadOptions& options, const ByteRange& range) {
  options_ = &options;
  summary_ = {};
  block_size_ = 0;
  indentation_ = "";
  in_array_ = by_lines_ = false;
  TRY(window_.Open(file, options));
  range_end_ = window_.IsSeekable() ? range.end : INT64_MAX;
  done_ = (!window_.IsSeekable() && range.begin > 0) || range.first_record == ReadSummary::kNoRecord;
  if (done_ || range.begin == 0) return {};
  window_.Consume(SkipSeparators(window_.text()).value_or(0));
  return range.first_record ? window_.Seek(*range.first_record) : GuessFirstRecord(range.begin);
}

// A record is likely to start as the file's first does.
Status JsonRecords::GuessFirstRecord(int64_t begin) {
  const std::string_view first = window_.text().substr(0, 64);
  const std::string lead = indentation_ ? options_->line_end.value_or('\n') + *indentation_ : "";
  const std::string wanted = lead + std::string(first.substr(0, indentation_ ? 1 : first.find(':')));
  TRY(window_.Seek(begin - std::min(begin, std::ssize(lead))));
  while (!window_.text().contains(wanted) && !window_.at_end() && window_.offset() < range_end_) {
    window_.Consume(window_.text().size() - std::min(window_.text().size(), wanted.size()));
    TRY(window_.Extend(1));
  }
  const size_t found = window_.text().find(wanted);
  done_ = found == kNone;
  if (!done_) window_.Consume(found + lead.size());
  return {};
}

size_t JsonRecords::LineSize(std::string_view text) const {
  const auto* end = std::ranges::find_if(text, [&](char c) { return window_.IsLineEnd(c); });
  return end == text.end() ? kNone : static_cast<size_t>(end - text.begin());
}

// Brackets and commas between records hold no value, so only an array that never closes is a fault. Nothing if more
// text is needed to tell.
std::optional<size_t> JsonRecords::SkipSeparators(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (text.starts_with("\n{")) {
    indentation_.emplace();
    return 1;
  }
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '{') return at;
    if (window_.IsLineEnd(c) || c == '\n' || c == '\r') {
      indentation_.emplace();
    } else if (c == ' ' || c == '\t') {
      if (indentation_ && indentation_->size() < 256) *indentation_ += c;
    } else if (c == ',' || c == ']' || c == '[') {
      const size_t next = c == '[' ? text.find_first_not_of(" \t\r\n", at + 1) : at;
      if (next == kNone && !window_.at_end()) return std::nullopt;
      if (c == '[' && next != kNone && !std::string_view("{]/").contains(text[next])) return at;
      if (c != ',') in_array_ = c == '[';
      indentation_.reset();
    } else {
      // Files that were joined bring their marks along.
      const size_t size = text.substr(at).starts_with(kByteOrderMark) ? kByteOrderMark.size()
                                                                      : CommentSize(text.substr(at), options_->json);
      if (size == kNone && !window_.at_end()) return std::nullopt;
      if (size == 0 || size == kNone) return at;
      at += size - 1;
    }
  }
  return text.size();
}

// Where reading can go on after text that is no record. kNone if more text is needed to tell.
size_t JsonRecords::BrokenSize(std::string_view text, const JsonExtent& extent) const {
  const bool is_closed = extent.outcome == Outcome::kClosed;
  if (is_closed && in_array_) return extent.size;
  const size_t line = LineSize(text);
  if (line == kNone) return kNone;
  // The lines of a pretty-printed record must not be taken for records of their own.
  const std::string_view opening = Trim(text.substr(0, line));
  if (opening != "{" && opening != "[" && !options_->json.multi_line) return line;
  if (is_closed) return extent.size;
  const size_t next = text.find("\n" + indentation_.value_or("") + "{");
  return next == kNone && window_.at_end() ? text.size() - 1 : next;
}

// Returns the record's size, or 0 if more text is needed.
Result<size_t> JsonRecords::TakeOne(std::string_view text, JsonRecordHandler& handler) {
  if (const size_t line = by_lines_ ? text.find('\n') : kNone; line != kNone && text[0] == '{') {
    const size_t size = text[line - 1] == '}' ? line : text.find_last_not_of(" \r,", line - 1) + 1;
    if (TRY(handler.TakeRecord(text.substr(0, size)))) return size;
  }
  const JsonExtent extent = JsonExtent::Of(text, options_->json);
  if (extent.outcome == Outcome::kTooDeep) return TooDeepFailure();
  if (extent.outcome == Outcome::kCutOff && !window_.at_end()) return 0;
  if (extent.outcome == Outcome::kClosed && text[0] == '{' && TRY(handler.TakeRecord(text.substr(0, extent.size)))) {
    const std::string_view after = text.substr(extent.size, 3);
    by_lines_ = after.contains('\n') && !text.substr(0, extent.size).contains('\n');
    return extent.size;
  }
  const size_t size = BrokenSize(text, extent);
  if (size == kNone) return 0;
  if (FindInvalidUtf8(text.substr(0, size))) {
    TRY(window_.CheckEncoding(static_cast<size_t>(text.begin() - window_.text().begin()) + size));
  }
  if (size + 1 >= text.size() && window_.at_end() && (in_array_ || text.substr(0, size).contains('\n')) &&
      options_->faults.SkipsCorruptFiles()) {
    return Fail(kUnfinishedRecord, "the file ends inside this value.");
  }
  handler.TakeBroken(text.substr(0, size));
  if (size + 1 >= text.size() && window_.at_end()) in_array_ = false;
  return std::max<size_t>(size, 1);
}

// Returns the number of records.
Result<size_t> JsonRecords::TakeAll(JsonRecordHandler& handler) {
  const std::string_view text = window_.text();
  size_t count = 0;
  while (!handler.IsFull()) {
    const std::optional<size_t> skipped = SkipSeparators(text.substr(block_size_));
    if (!skipped) break;
    block_size_ += *skipped;
    if (block_size_ == text.size()) break;
    const int64_t offset = window_.offset() + static_cast<int64_t>(block_size_);
    summary_.first_record = std::min(summary_.first_record, offset);
    if (offset >= range_end_) {
      summary_.next_record = offset;
      done_ = true;
      break;
    }
    const Result<size_t> size = TakeOne(text.substr(block_size_), handler);
    if (FailedWith(size, ErrorKind::kInvalidEncoding)) return size;
    if (!size) return window_.FailAt(offset, size.error(), ": " + size.error().message);
    if (*size == 0) break;
    block_size_ += *size;
    indentation_.reset();
    ++count;
  }
  return count;
}

Result<bool> JsonRecords::NextBlock(JsonRecordHandler& handler) {
  window_.Consume(std::exchange(block_size_, 0));
  if (!done_ && std::ssize(window_.text()) < kBlockBytes / 2) TRY(window_.ExtendRecord());
  while (!done_) {
    if (TRY(TakeAll(handler)) > 0) return true;
    window_.Consume(std::exchange(block_size_, 0));
    if (done_) break;
    if (window_.at_end() && in_array_) {
      return window_.FailAt(window_.offset() - 1, kUnfinishedRecord,
                            ": the file ends before its array is closed, so it was probably cut short.");
    }
    done_ = window_.at_end();
    TRY(window_.ExtendRecord());
  }
  return false;
}

}  // namespace lakeload
