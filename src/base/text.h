#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakeload {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsAsciiLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
constexpr bool IsAsciiSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool IsUtf8Continuation(char c) { return (c & 0xC0) == 0x80; }

constexpr bool IsAscii(std::string_view text) {
  int bits = 0;
  for (const char c : text) bits |= c;
  return (bits & 0x80) == 0;
}

/// Unicode case conversion of UTF-8 text, the same in every locale.
std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);
bool EqualsIgnoreCase(std::string_view left, std::string_view right);

/// Without the white space at both ends, the no-break space included.
std::string_view Trim(std::string_view text);
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string Join(std::span<const std::string> parts, std::string_view separator);
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

/// The offset of the first byte that is not valid UTF-8.
std::optional<size_t> FindInvalidUtf8(std::string_view text);
size_t CountCodePoints(std::string_view text);
void AppendUtf8(char32_t code_point, std::string& out);

/// A user's value for a message: in single quotes, cut to a readable length, with control characters escaped.
std::string Quoted(std::string_view text);
/// A name as SQL spells it: in backticks where it needs them.
std::string QuoteName(std::string_view name);
/// A JSON string literal.
void AppendJsonString(std::string_view text, std::string& out);
std::string JsonString(std::string_view text);

/// " Did you mean `x`?" for the candidate that `name` most likely misspells; empty if none is near.
std::string Suggestion(std::string_view name, std::span<const std::string> candidates);

/// Two digits for each byte, in lower case.
std::string ToHex(std::string_view bytes);
/// Writes each byte as %XX, except ASCII letters, digits and those in `keep`.
std::string PercentEncode(std::string_view text, std::string_view keep);
/// A `%` that two hex digits do not follow stays as it is.
std::string PercentDecode(std::string_view text);

}  // namespace lakeload
