#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "sql/source.h"

namespace lakeload {

constexpr bool IsAsciiWordCharacter(char c) { return IsAsciiLetter(c) || IsDigit(c) || c == '_'; }

enum class TokenKind : uint8_t {
  kEnd,
  /// A keyword or a name; only the parser can tell.
  kWord,
  kQuotedName,
  kString,
  kBinary,
  kNumber,
  /// `>>` is two of these, so that `ARRAY<ARRAY<INT>>` needs no special case.
  kSymbol,
  /// A quote or comment that runs to the end of the text.
  kUnclosed,
  /// A character that SQL has no use for.
  kStray,
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  SourceSpan span;
};

/// Cuts any bytes into tokens, passing over white space and comments. It never fails: CheckToken finds the faults.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token Next();

 private:
  [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
  [[nodiscard]] char Peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  [[nodiscard]] bool AtWordCharacter() const;
  void SkipBlanks();
  bool SkipBracketedComment();
  void SkipDigits();
  bool SkipNumber();
  bool SkipQuoted(bool has_backslashes, bool has_doubling);
  TokenKind Scan();

  std::string_view text_;
  size_t at_ = 0;
};

/// Fails for an unclosed or stray token, and for bytes that are not UTF-8.
Status CheckToken(const SqlSource& source, Token token);

/// The length of the `${name}` that `text` starts with, or 0.
size_t VariableLength(std::string_view text);

/// The value of a string token. Nothing if an escape names no character.
std::optional<std::string> DecodeString(std::string_view token);
/// The name that a word or a token in backticks stands for.
std::string DecodeName(std::string_view token);

}  // namespace lakeload
