#include "sql/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace lakeload {
namespace {

using namespace std::string_view_literals;

// Web pages and word processors put the wider ones into pasted text. U+FEFF is the byte-order mark.
size_t SpaceLength(std::string_view text) {
  static constexpr std::array kWideSpaces = {"\u00A0"sv, "\u1680"sv, "\u2028"sv, "\u2029"sv,
                                             "\u202F"sv, "\u205F"sv, "\u3000"sv, "\uFEFF"sv};
  if (text.empty()) return 0;
  if ((text[0] & 0x80) == 0) return IsAsciiSpace(text[0]) ? 1 : 0;
  if (const std::string_view first = text.substr(0, 3); first >= "\u2000" && first <= "\u200B") return 3;
  const auto* space = std::ranges::find_if(kWideSpaces, [&](std::string_view wide) { return text.starts_with(wide); });
  return space == kWideSpaces.end() ? 0 : space->size();
}

// The signs of Latin-1, and Unicode's general punctuation.
bool StartsWithWidePunctuation(std::string_view text) {
  return text.starts_with("\xC2") || text.starts_with("\xE2\x80") || text.starts_with("\xE2\x81");
}

size_t SymbolLength(std::string_view text) {
  static constexpr std::array kLongSymbols = {"<=>"sv, "<="sv, ">="sv, "<>"sv, "!="sv, "=="sv,
                                              "<<"sv,  "||"sv, "::"sv, "->"sv, "=>"sv};
  for (const std::string_view symbol : kLongSymbols) {
    if (text.starts_with(symbol)) return symbol.size();
  }
  return "()[],.;:+-*/%&|^~<>=!@"sv.contains(text[0]) ? 1 : 0;
}

std::optional<char32_t> ReadDigits(std::string_view text, size_t count, int base) {
  uint32_t number = 0;
  if (text.size() < count) return std::nullopt;
  const char* end = text.data() + count;
  if (std::from_chars(&text.front(), end, number, base).ptr != end) return std::nullopt;
  return number;
}

// Consumes `uXXXX`, `UXXXXXXXX` or three octal digits.
std::optional<char32_t> TakeNumericEscape(std::string_view& text) {
  const bool is_octal = text.starts_with('0') || text.starts_with('1');
  if (!is_octal && !text.starts_with('u') && !text.starts_with('U')) return std::nullopt;
  const size_t digits = text[0] == 'u' ? 4 : 8;
  const std::optional<char32_t> code = is_octal ? ReadDigits(text, 3, 8) : ReadDigits(text.substr(1), digits, 16);
  if (code) text.remove_prefix(is_octal ? 3 : digits + 1);
  return code;
}

// Consumes what follows a backslash.
bool AppendEscape(std::string_view& text, std::string& out) {
  if (std::optional<char32_t> code = TakeNumericEscape(text)) {
    if (*code >= 0xD800 && *code < 0xDC00 && text.starts_with('\\')) {
      text.remove_prefix(1);
      const char32_t low = TakeNumericEscape(text).value_or(0);
      if (low >= 0xDC00 && low < 0xE000) code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
    }
    if ((*code >= 0xD800 && *code < 0xE000) || *code > 0x10FFFF) return false;
    AppendUtf8(*code, out);
    return true;
  }
  const size_t control = "0bnrtZ"sv.find(text[0]);
  // These two keep their backslash, which LIKE needs.
  if (text[0] == '%' || text[0] == '_') out += '\\';
  out += control == std::string_view::npos ? text[0] : "\0\b\n\r\t\x1A"sv[control];
  text.remove_prefix(1);
  return true;
}

Failure StrayFailure(const SqlSource& source, Token token) {
  const std::string_view text = source.TextOf(token.span);
  if (text.starts_with("$$")) {
    return source.FailAt({token.span.begin, token.span.begin + 2}, "UNSUPPORTED_FEATURE",
                         "Lakeload does not support bodies between $$, as of LANGUAGE PYTHON. Write it in SQL.");
  }
  if (text >= "\u2018" && text <= "\u201F") {
    return source.FailAt(token.span, "PARSE_SYNTAX_ERROR",
                         "{} is a curly quote, as word processors and web pages write them. Use a straight ' or \".",
                         text);
  }
  return source.FailAt(token.span, "PARSE_SYNTAX_ERROR", "{} has no meaning outside quotes.",
                       source.MayShow(token.span) ? Quoted(text) : "This character");
}

}  // namespace

Token Lexer::Next() {
  SkipBlanks();
  const size_t begin = at_;
  const TokenKind kind = Scan();
  return {kind, {static_cast<uint32_t>(begin), static_cast<uint32_t>(at_)}};
}

bool Lexer::AtWordCharacter() const {
  if ((Peek() & 0x80) == 0) return IsAsciiWordCharacter(Peek());
  return SpaceLength(rest()) == 0 && !StartsWithWidePunctuation(rest());
}

// Stops before a comment that is never closed.
void Lexer::SkipBlanks() {
  while (true) {
    if (const size_t length = SpaceLength(rest()); length > 0) {
      at_ += length;
    } else if (rest().starts_with("--")) {
      // As in Spark, a backslash carries the comment on to the next line.
      while (at_ < text_.size() && Peek() != '\n' && Peek() != '\r') at_ += rest().starts_with("\\\n") ? 2 : 1;
    } else if (!rest().starts_with("/*") || !SkipBracketedComment()) {
      return;
    }
  }
}

bool Lexer::SkipBracketedComment() {
  size_t depth = 0;
  for (size_t at = at_; at < text_.size();) {
    const std::string_view pair = text_.substr(at, 2);
    at += pair == "/*" || pair == "*/" ? 2 : 1;
    if (pair == "/*") ++depth;
    if (pair == "*/" && --depth == 0) {
      at_ = at;
      return true;
    }
  }
  return false;
}

void Lexer::SkipDigits() {
  while (IsDigit(Peek())) ++at_;
}

// Digits that run into letters, as in `2024_sales`, are a name.
bool Lexer::SkipNumber() {
  if (!IsDigit(Peek()) && !(Peek() == '.' && IsDigit(Peek(1)))) return false;
  const size_t begin = at_;
  SkipDigits();
  if (Peek() == '.') ++at_;
  SkipDigits();
  const size_t sign = Peek(1) == '+' || Peek(1) == '-' ? 1 : 0;
  if ((Peek() | 0x20) == 'e' && IsDigit(Peek(1 + sign))) {
    at_ += 1 + sign;
    SkipDigits();
  }
  if (EqualsIgnoreCase(rest().substr(0, 2), "bd")) {
    at_ += 2;
  } else if ("lsyfdLSYFD"sv.contains(Peek())) {
    ++at_;
  }
  if (!AtWordCharacter()) return true;
  at_ = begin;
  return false;
}

bool Lexer::SkipQuoted(bool has_backslashes, bool has_doubling) {
  const char quote = text_[at_++];
  while (at_ < text_.size()) {
    const char c = text_[at_++];
    const bool escapes = (has_backslashes && c == '\\') || (has_doubling && c == quote && Peek() == quote);
    if (escapes && at_ < text_.size()) ++at_;
    if (!escapes && c == quote) return true;
  }
  return false;
}

TokenKind Lexer::Scan() {
  if (at_ == text_.size()) return TokenKind::kEnd;
  const char first = Peek();
  if (rest().starts_with("/*")) {
    at_ = text_.size();
    return TokenKind::kUnclosed;
  }
  if (first == '`') return SkipQuoted(false, true) ? TokenKind::kQuotedName : TokenKind::kUnclosed;
  if (first == '\'' || first == '"') return SkipQuoted(true, true) ? TokenKind::kString : TokenKind::kUnclosed;
  if ("rRxX"sv.contains(first) && (Peek(1) == '\'' || Peek(1) == '"')) {
    ++at_;
    if (!SkipQuoted(false, false)) return TokenKind::kUnclosed;
    return (first | 0x20) == 'r' ? TokenKind::kString : TokenKind::kBinary;
  }
  if (SkipNumber()) return TokenKind::kNumber;
  if (AtWordCharacter()) {
    while (AtWordCharacter()) ++at_;
    return TokenKind::kWord;
  }
  if (const size_t length = SymbolLength(rest()); length > 0) {
    at_ += length;
    return TokenKind::kSymbol;
  }
  // A body in another language is one token, whatever quotes and semicolons it holds.
  const size_t body_end = rest().starts_with("$$") ? rest().find("$$", 2) : std::string_view::npos;
  at_ += body_end != std::string_view::npos ? body_end + 2 : std::max<size_t>(VariableLength(rest()), 1);
  while (IsUtf8Continuation(Peek())) ++at_;
  return TokenKind::kStray;
}

Status CheckToken(const SqlSource& source, Token token) {
  const std::string_view text = source.TextOf(token.span);
  const auto part = [&](size_t offset, size_t size) {
    const auto begin = static_cast<uint32_t>(token.span.begin + offset);
    return SourceSpan{begin, static_cast<uint32_t>(begin + size)};
  };
  if (token.kind == TokenKind::kUnclosed && text.starts_with("/*")) {
    return source.FailAt(part(0, 2), "UNCLOSED_BRACKETED_COMMENT",
                         "This comment is never closed. Comments nest, so each /* in it needs its own */.");
  }
  if (token.kind == TokenKind::kUnclosed) {
    return source.FailAt(part(0, 1), "PARSE_SYNTAX_ERROR", "This quote is never closed.{}",
                         text.contains('\\') ? " A backslash escapes the next character: write \\\\ for one." : "");
  }
  if (const std::optional<size_t> invalid = FindInvalidUtf8(text)) {
    return source.FailAt(part(*invalid, 1), "PARSE_SYNTAX_ERROR", "The SQL is not UTF-8 text. Save it as UTF-8.");
  }
  if (token.kind == TokenKind::kStray) return StrayFailure(source, token);
  return {};
}

size_t VariableLength(std::string_view text) {
  if (!text.starts_with("${")) return 0;
  size_t end = 2;
  while (end < text.size() && (IsAsciiWordCharacter(text[end]) || ".:-"sv.contains(text[end]))) ++end;
  return end > 2 && text.substr(end).starts_with('}') ? end + 1 : 0;
}

std::optional<std::string> DecodeString(std::string_view token) {
  if (IsAsciiLetter(token.front())) return std::string(token.substr(2, token.size() - 3));
  std::string value;
  for (std::string_view text = token.substr(1, token.size() - 2); !text.empty();) {
    const char c = text.front();
    text.remove_prefix(c == token.front() ? 2 : 1);
    if (c != '\\') {
      value += c;
    } else if (!AppendEscape(text, value)) {
      return std::nullopt;
    }
  }
  return value;
}

std::string DecodeName(std::string_view token) {
  return token.starts_with('`') ? ReplaceAll(token.substr(1, token.size() - 2), "``", "`") : std::string(token);
}

}  // namespace lakeload
