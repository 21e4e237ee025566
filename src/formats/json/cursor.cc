#include "formats/json/cursor.h"

#include <simdjson.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <charconv>

namespace lakeload {
namespace {

// What a backslash and this letter stand for, or 0.
char Escaped(char letter) {
  switch (letter) {
    case '"':
    case '\\':
    case '/': return letter;
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    default: return 0;
  }
}

// The UTF-16 unit of an escape such as \u00e9, or -1.
int32_t UnitAt(const char* at) {
  uint16_t unit = 0;
  return at[0] == '\\' && at[1] == 'u' && std::from_chars(at + 2, at + 6, unit, 16).ptr == at + 6 ? unit : -1;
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
    } else if (const char meant = is_lenient_ && at[1] == '\'' ? '\'' : Escaped(at[1]); meant != 0) {
      out[size++] = meant;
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
