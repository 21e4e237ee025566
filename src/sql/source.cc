#include "sql/source.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sql/lexer.h"

namespace lakeload {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool Mentions(std::string_view word, std::span<const std::string_view> marks) {
  const std::string lower = ToLower(word);
  return std::ranges::any_of(marks, [&](std::string_view mark) { return lower.contains(mark); });
}

// Whether `://` is followed by `user:password@`.
bool StartsWithLogin(std::string_view rest) {
  const size_t end = rest.find_first_of(":@ \n'\"`");
  if (end == kNone || rest[end] != ':') return false;
  const std::string_view password = rest.substr(end + 1);
  const size_t at = password.find_first_of(":@ \n'\"`");
  return at != kNone && (password[at] == '@' || password[at] == ':');
}

// Whether a word is followed by a value of its own, as in `password 'x'` and `'password' 'x'`.
bool StartsWithString(std::string_view rest) {
  if (rest.find_first_of("'\"`") == 0) rest.remove_prefix(1);
  const size_t next = rest.find_first_not_of(" \t\r\n");
  return next != kNone && next > 0 && (rest[next] == '\'' || rest[next] == '"');
}

// Where the first thing that looks like a credential starts. This reads raw text, not tokens, as it matters most
// when a quote is missing or a keyword is misspelled.
size_t FindSecret(std::string_view text) {
  static constexpr auto kKeyNames = std::to_array<std::string_view>(
      {"aws_access", "aws_secret", "aws_session", "sas_token", "master_key", "awsaccesskey", "awssecretkey",
       "roleexternalid", "connectionstring", "clientsecret", "privatekey", "private_key", "gcp_service"});
  static constexpr auto kPhrases = std::to_array<std::string_view>(
      {"keystore.key", "-----BEGIN PRIVATE", "-----BEGIN ENCRYPTED", "-----BEGIN RSA", "-----BEGIN EC"});
  static constexpr auto kLabels = std::to_array<std::string_view>(
      {"credential", "encryption", "secret", "password", "token", "signature", "apikey", "api_key", "accesskey"});
  bool is_about_connection = false;
  for (size_t at = 0; at < text.size();) {
    if (text.substr(at).starts_with("://") && StartsWithLogin(text.substr(at + 3))) return at + 3;
    for (const std::string_view phrase : kPhrases) {
      if ((text[at] | 0x20) == (phrase[0] | 0x20) && EqualsIgnoreCase(text.substr(at, phrase.size()), phrase))
        return at + phrase.size();
    }
    const size_t start = at;
    while (at < text.size() && IsAsciiWordCharacter(text[at])) ++at;
    if (at == start) {
      ++at;
      continue;
    }
    const std::string_view word = text.substr(start, at - start);
    const size_t next = text.find_first_not_of(" \t\r\n'\"`", at);
    const bool is_label =
        (next != kNone && (text[next] == '=' || text[next] == '(')) || StartsWithString(text.substr(at));
    // Each driver has its own names for secrets.
    is_about_connection |= EqualsIgnoreCase(word, "connection");
    if (is_about_connection && EqualsIgnoreCase(word, "options")) return at;
    if (Mentions(word, kKeyNames) || (is_label && (word == "sig" || Mentions(word, kLabels)))) return at;
  }
  return kNone;
}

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
