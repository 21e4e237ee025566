#include "formats/json/cursor.h"

#include <simdjson.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <array>

namespace lakeload {
namespace {

// For each byte, its meaning if it is among `letters`, and otherwise -1.
constexpr std::array<int8_t, 256> TableOf(std::string_view letters, std::string_view meanings) {
  std::array<int8_t, 256> table{};
  table.fill(-1);
  for (size_t i = 0; i < letters.size(); ++i) table[letters[i]] = static_cast<int8_t>(meanings[i]);
  return table;
}
constexpr auto kEscapes = TableOf("\"\\/bfnrt", "\"\\/\b\f\n\r\t");
constexpr auto kHexDigits =
    TableOf("0123456789abcdefABCDEF", {"\x0\x1\x2\x3\x4\x5\x6\x7\x8\x9\xA\xB\xC\xD\xE\xF\xA\xB\xC\xD\xE\xF", 22});

// The UTF-16 unit of an escape such as \u00e9. Negative for other text.
[[gnu::always_inline]] inline int32_t UnitAt(const char* at) {
  const auto digit = [=](int i) { return int32_t{kHexDigits[static_cast<uint8_t>(at[i])]}; };
  return at[0] == '\\' && at[1] == 'u' ? digit(2) << 12 | digit(3) << 8 | digit(4) << 4 | digit(5) : -1;
}

}  // namespace

JsonCursor JsonCursor::Lenient() {
  static constexpr JsonOptions kDefaults;
  JsonCursor cursor(kDefaults);
  cursor.is_lenient_ = true;
  cursor.most_depth_ = 1000;
  return cursor;
}

void JsonCursor::StartOnCopy(std::string_view text) {
  copy_.Resize(0);
  copy_.Append(text);
  // No token may go on into what an earlier text has left.
  *copy_.Room(1) = '\0';
  Start(copy_.view());
}

JsonToken JsonCursor::ReadUnusual() {
  unusual_ = ReadSingleQuoted();
  if (unusual_.data() != nullptr) return kJsonString;
  while (next_ < end_ && *next_ > ' ' && *next_ != ',' && (*next_ | 0x20) != '}') ++next_;
  unusual_ = {start_, next_};
  return ClassifyBareToken(unusual_, options_);
}

std::string_view JsonCursor::ReadSingleQuoted() {
  return is_lenient_ && *next_ == '\'' ? ReadUnusualString(next_ + 1) : std::string_view();
}

std::string_view JsonCursor::ReadUnusualString(const char* at) {
  const char quote = *next_;
  const char* const start = next_ + 1;
  bool has_escapes = false;
  while (at < end_ && *at != quote) {
    if (static_cast<uint8_t>(*at) < ' ' && !is_lenient_) {
      problem_ = Problem::kControlCharacter;
      return {};
    }
    has_escapes |= *at == '\\';
    at += *at == '\\' ? 2 : 1;
    at += std::countr_zero(BytesOf(at, quote) | BytesOf(at, '\\') | BytesFromTo(at, '\0', '\x1F') | (1U << 31));
  }
  if (at >= end_ || (!is_lenient_ && !simdjson::validate_utf8(start, static_cast<size_t>(at - start)))) return {};
  next_ = at + 1;
  return has_escapes ? Unescape({start, at}) : std::string_view(start, at);
}

std::string_view JsonCursor::Unescape(std::string_view text) {
  // Room for the rest of the record, so that no string moves.
  char* const out = unescaped_.Room(static_cast<size_t>(end_ - text.begin()));
  size_t size = 0;
  for (const char* at = text.begin(); at < text.end();) {
    if (*at != '\\') {
      const auto plain = std::min<size_t>(std::countr_zero(BytesOf(at, '\\')), text.end() - at);
      std::memcpy(out + size, at, kMaskBytes);
      size += plain;
      at += plain;
    } else if (const int8_t meant = kEscapes[static_cast<uint8_t>(at[1])];
               meant > 0 || (at[1] == '\'' && is_lenient_)) {
      out[size++] = meant > 0 ? static_cast<char>(meant) : '\'';
      at += 2;
    } else {
      int32_t code = UnitAt(at);
      at += 6;
      if (const int32_t trail = U16_IS_LEAD(code) ? UnitAt(at) : -1; U16_IS_TRAIL(trail)) {
        code = U16_GET_SUPPLEMENTARY(code, trail);
        at += 6;
      }
      if (U_IS_SURROGATE(code)) code = is_lenient_ ? '?' : -1;
      if (code < 0) {
        problem_ = Problem::kBadEscape;
        return {};
      }
      U8_APPEND_UNSAFE(out, size, code);
    }
  }
  return {unescaped_.Extend(size), size};
}

std::string JsonCursor::CompactFrom(const char* start) const {
  const std::string_view text(start, std::min(next_, end_));
  std::string compact(text.size() + simdjson::SIMDJSON_PADDING, '\0');
  size_t size = 0;
  std::ignore = simdjson::minify(text.begin(), text.size(), compact.data(), size);
  compact.resize(size);
  return compact;
}

}  // namespace lakeload
