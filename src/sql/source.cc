#include "sql/source.h"

#include <algorithm>

#include "base/text.h"
#include "sql/secret_text.h"

namespace lakeload {
namespace {

constexpr size_t kNone = std::string_view::npos;

// One character for each of the original's, so that the caret lines up.
std::string Printable(std::string_view text) {
  const bool is_text = !FindInvalidUtf8(text);
  std::string shown(text);
  for (char& c : shown) {
    const auto byte = static_cast<uint8_t>(c);
    if (byte < 0x20 || byte == 0x7F) c = ' ';
    if (byte > 0x7F && !is_text) c = '?';
  }
  return shown;
}

std::string Excerpt(std::string_view text, SourceSpan span) {
  constexpr size_t kReach = 80;
  const size_t line_begin = text.substr(0, span.begin).rfind('\n') + 1;
  const size_t line_end = std::min(text.find_first_of("\r\n", span.begin), text.size());
  size_t begin = std::max(line_begin, span.begin - std::min<size_t>(span.begin, kReach));
  size_t end = std::min(line_end, span.begin + kReach);
  while (begin < span.begin && IsUtf8Continuation(text[begin])) ++begin;
  while (end > span.begin && end < line_end && IsUtf8Continuation(text[end])) --end;

  const std::string before = (begin > line_begin ? "..." : "") + Printable(text.substr(begin, span.begin - begin));
  const std::string after = Printable(text.substr(span.begin, end - span.begin)) + (end < line_end ? "..." : "");
  const size_t marked = CountCodePoints(text.substr(span.begin, std::min<size_t>(span.end, end) - span.begin));
  return Format("  {}{}\n  {}{}", before, after, std::string(CountCodePoints(before), ' '),
                std::string(std::max<size_t>(marked, 1), '^'));
}

}  // namespace

SourcePosition SourcePosition::After(std::string_view text) const {
  const size_t last_break = text.rfind('\n');
  if (last_break == kNone) return {line, column + CountCodePoints(text)};
  return {line + static_cast<size_t>(std::ranges::count(text, '\n')), 1 + CountCodePoints(text.substr(last_break + 1))};
}

bool SqlSource::MayShow(SourceSpan span) const { return span.end <= FindSecret(text_); }

Failure SqlSource::Locate(SourceSpan span, Error error) const {
  // A statement that the program built has no text to point into.
  if (text_.empty()) return Failure(std::move(error));
  const SourcePosition position = start_.After(text().substr(0, span.begin));
  const std::string_view harmless = text().substr(0, FindSecret(text_));
  error.message += Format("\nAt line {}, column {}", position.line, position.column);
  if (span.begin < harmless.size() || harmless.size() == text_.size()) {
    error.message += ":\n" + Excerpt(harmless, span);
  } else {
    error.message += " (not shown, as it may hold a credential).";
  }
  return Failure(std::move(error));
}

}  // namespace lakeload
