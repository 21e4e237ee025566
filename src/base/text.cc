#include "base/text.h"

#include <simdjson.h>
#include <unicode/bytestream.h>
#include <unicode/casemap.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <numeric>

#include "base/format.h"

namespace lakeload {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

char LowerAscii(char c) { return IsAsciiLetter(c) ? static_cast<char>(c | 0x20) : c; }
char UpperAscii(char c) { return IsAsciiLetter(c) ? static_cast<char>(c & ~0x20) : c; }

using MapUnicode = void (*)(const char*, uint32_t, icu::StringPiece, icu::ByteSink&, icu::Edits*, UErrorCode&);

std::string MapCase(std::string_view text, char (*map_ascii)(char), MapUnicode map_unicode) {
  std::string mapped;
  if (IsAscii(text)) {
    mapped.resize(text.size());
    std::ranges::transform(text, mapped.begin(), map_ascii);
    return mapped;
  }
  icu::StringByteSink<std::string> sink(&mapped);
  UErrorCode status = U_ZERO_ERROR;
  map_unicode("", 0, icu::StringPiece(text.data(), static_cast<int32_t>(text.size())), sink, nullptr, status);
  return mapped;
}

// Insertions, deletions, substitutions and swaps of neighbours each cost one.
size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> two_back(to.size() + 1);
  std::vector<size_t> previous(to.size() + 1);
  std::vector<size_t> current(to.size() + 1);
  std::ranges::iota(previous, size_t{0});
  for (size_t i = 1; i <= from.size(); ++i) {
    current[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      current[j] =
          std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (from[i - 1] != to[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        current[j] = std::min(current[j], two_back[j - 2] + 1);
      }
    }
    two_back.swap(previous);
    previous.swap(current);
  }
  return previous.back();
}

}  // namespace

std::string ToLower(std::string_view text) { return MapCase(text, LowerAscii, icu::CaseMap::utf8ToLower); }
std::string ToUpper(std::string_view text) { return MapCase(text, UpperAscii, icu::CaseMap::utf8ToUpper); }

bool EqualsIgnoreCase(std::string_view left, std::string_view right) {
  if (std::ranges::equal(left, right, {}, LowerAscii, LowerAscii)) return true;
  return !IsAscii(left) && !IsAscii(right) && ToLower(left) == ToLower(right);
}

std::string_view Trim(std::string_view text) {
  while (!text.empty() && (IsAsciiSpace(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(IsAsciiSpace(text.front()) ? 1 : kNoBreakSpace.size());
  }
  while (!text.empty() && (IsAsciiSpace(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(IsAsciiSpace(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string Join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) joined += separator;
    joined += parts[i];
  }
  return joined;
}

std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (size_t at = text.find(from); !from.empty() && at != std::string_view::npos; at = text.find(from)) {
    replaced.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return replaced.append(text);
}

std::optional<size_t> FindInvalidUtf8(std::string_view text) {
  if (simdjson::validate_utf8(text)) return std::nullopt;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  for (size_t next = 0; next < text.size();) {
    const size_t start = next;
    UChar32 code_point = 0;
    U8_NEXT(bytes, next, text.size(), code_point);  // NOLINT(bugprone-inc-dec-in-conditions): ICU's macro.
    if (code_point < 0) return start;
  }
  return std::nullopt;
}

size_t CountCodePoints(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, IsUtf8Continuation));
}

void AppendUtf8(char32_t code_point, std::string& out) {
  std::array<char, U8_MAX_LENGTH> bytes{};
  size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, code_point);
  out.append(bytes.data(), size);
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMostBytes = 80;
  size_t size = std::min(text.size(), kMostBytes);
  while (size > 0 && size < text.size() && IsUtf8Continuation(text[size])) --size;
  const std::string_view shown = text.substr(0, size);
  const bool is_text = !FindInvalidUtf8(shown);
  std::string quoted = "'";
  for (const char c : shown) {
    const auto byte = static_cast<uint8_t>(c);
    if (c == '\n' || c == '\t') {
      quoted += c == '\n' ? "\\n" : "\\t";
    } else if (byte < 0x20 || byte == 0x7F || (byte > 0x7F && !is_text)) {
      quoted += Format("\\x{:02X}", byte);
    } else {
      quoted += c;
    }
  }
  return quoted + (size < text.size() ? "...'" : "'");
}

std::string QuoteName(std::string_view name) {
  const bool plain = !name.empty() && !IsDigit(name.front()) &&
                     std::ranges::all_of(name, [](char c) { return IsAsciiLetter(c) || IsDigit(c) || c == '_'; });
  return plain ? std::string(name) : "`" + ReplaceAll(name, "`", "``") + "`";
}

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    switch (c) {
      case '"': out += "\\\""; break;
      case '\\': out += "\\\\"; break;
      case '\b': out += "\\b"; break;
      case '\f': out += "\\f"; break;
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      default:
        if (static_cast<uint8_t>(c) < 0x20) {
          out += Format("\\u{:04X}", static_cast<int>(c));
        } else {
          out += c;
        }
    }
  }
  out += '"';
}

std::string JsonString(std::string_view text) {
  std::string json;
  AppendJsonString(text, json);
  return json;
}

std::string Suggestion(std::string_view name, std::span<const std::string> candidates) {
  constexpr size_t kLongestName = 256;
  if (name.size() > kLongestName) return {};
  const std::string wanted = ToLower(name);
  const std::string* nearest = nullptr;
  size_t nearest_distance = (wanted.size() / 3) + 2;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > kLongestName) continue;
    const size_t distance = EditDistance(wanted, ToLower(candidate));
    if (distance < nearest_distance && distance < std::max(wanted.size(), candidate.size())) {
      nearest = &candidate;
      nearest_distance = distance;
    }
  }
  return nearest != nullptr ? Format(" Did you mean `{}`?", *nearest) : std::string();
}

std::string ToHex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char byte : bytes) hex.append({kDigits[(byte >> 4) & 0xF], kDigits[byte & 0xF]});
  return hex;
}

std::string PercentEncode(std::string_view text, std::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    if (IsAsciiLetter(c) || IsDigit(c) || keep.contains(c)) {
      encoded += c;
    } else {
      encoded += Format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return encoded;
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    if (text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace lakeload
