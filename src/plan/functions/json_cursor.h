#pragma once

#include <bit>
#include <string>
#include <string_view>

#include "base/text.h"
#include "types/text/plain_text.h"
#include "types/text/text_cursor.h"

namespace lakeload {

/// The tokens of JSON as Spark's functions read it. A call that returns false has met malformed text, unless it is
/// Skip.
class SparkJsonCursor {
 public:
  static constexpr int kMostDepth = 1000;

  explicit SparkJsonCursor(std::string_view text) : in_(text) {}

  /// The first character of the next token.
  char Peek() {
    while (IsAsciiSpace(in_.Peek())) in_.Skip(in_.Peek());
    return in_.Peek();
  }
  bool Skip(char symbol) { return Peek() == symbol && in_.Skip(symbol); }
  bool AtString() { return Peek() == '"' || Peek() == '\''; }

  /// `text` is part of the input, or of `scratch` if the string has an escape.
  bool ReadString(std::string_view& text, std::string& scratch) {
    if (!AtString()) return false;
    const char quote = in_.Peek();
    in_.Skip(quote);
    text = TakePlain(quote);
    return in_.Skip(quote) || ReadEscaped(quote, text, scratch);
  }

  /// What may be a number, `true`, `false` or `null`.
  std::string_view TakeWord() {
    Peek();
    return in_.TakeWhile([](char c) { return IsDigit(c) || IsAsciiLetter(c) || c == '-' || c == '+' || c == '.'; });
  }

  /// Calls `read` at each element of the array that comes next. That and this return whether the text is well formed.
  template <typename Read>
  bool EachElement(int depth, Read read) {
    return Each('[', ']', depth, read);
  }

  /// The same for an object. `read` gets the name, which lasts until `scratch` is used again.
  template <typename Read>
  bool EachMember(int depth, std::string& scratch, Read read) {
    return Each('{', '}', depth, [&] {
      std::string_view name;
      return ReadString(name, scratch) && Skip(':') && read(name);
    });
  }

 private:
  template <typename Read>
  bool Each(char open, char close, int depth, Read read) {
    if (depth >= kMostDepth || !Skip(open)) return false;
    if (Skip(close)) return true;
    do {
      if (!read()) return false;
    } while (Skip(','));
    return Skip(close);
  }

  // Up to the quote or a backslash.
  std::string_view TakePlain(char quote) {
    const std::string_view rest = in_.rest();
    const auto first_zero = [](uint64_t word) { return (word - EachByte(1)) & ~word & EachByte(0x80); };
    size_t size = 0;
    for (uint64_t found = 0; found == 0 && size + 8 <= rest.size();) {
      const uint64_t word = LoadWord(rest.data() + size);
      found = first_zero(word ^ EachByte(quote)) | first_zero(word ^ EachByte('\\'));
      size += std::countr_zero(found) / 8;
    }
    while (size < rest.size() && rest[size] != quote && rest[size] != '\\') ++size;
    in_ = TextCursor({rest.begin() + size, rest.end()});
    return {rest.begin(), rest.begin() + size};
  }

  bool ReadEscaped(char quote, std::string_view& text, std::string& scratch);
  bool ReadEscape(std::string& out);
  bool ReadUnit(char32_t& unit);

  TextCursor in_;
};

}  // namespace lakeload
