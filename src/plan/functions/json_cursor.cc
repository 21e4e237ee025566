#include "plan/functions/json_cursor.h"

#include <charconv>

namespace lakeload {

bool SparkJsonCursor::ReadUnit(char32_t& unit) {
  const std::string_view digits = in_.TakeWhile([](char) { return true; }, 4);
  uint16_t bits = 0;
  const bool is_valid =
      digits.size() == 4 && std::from_chars(digits.begin(), digits.end(), bits, 16).ptr == digits.end();
  unit = bits;
  return is_valid;
}

bool SparkJsonCursor::ReadEscape(std::string& out) {
  constexpr std::string_view kLetters = "\"'\\/bfnrt";
  constexpr std::string_view kMeanings = "\"'\\/\b\f\n\r\t";
  if (const size_t at = kLetters.find(in_.Peek()); at != std::string_view::npos) {
    out += kMeanings[at];
    return in_.Skip(kLetters[at]);
  }
  char32_t code = 0;
  if (!in_.Skip('u') || !ReadUnit(code)) return false;
  if (code >> 10 == 0xD800 >> 10) {
    const TextCursor before = in_;
    char32_t low = 0;
    if (in_.Skip('\\') && in_.Skip('u') && ReadUnit(low) && low >> 10 == 0xDC00 >> 10) {
      code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
    } else {
      in_ = before;
    }
  }
  AppendUtf8(code >> 11 == 0xD800 >> 11 ? '?' : code, out);
  return true;
}

bool SparkJsonCursor::ReadEscaped(char quote, std::string_view& text, std::string& scratch) {
  scratch = text;
  while (!in_.Skip(quote)) {
    if (!in_.Skip('\\') || !ReadEscape(scratch)) return false;
    scratch += TakePlain(quote);
  }
  text = scratch;
  return true;
}

}  // namespace lakeload
