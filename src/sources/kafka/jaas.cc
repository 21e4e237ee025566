#include "sources/kafka/jaas.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "types/text/text_cursor.h"

namespace lakeload {
namespace {

bool IsOctalDigit(char c) { return c >= '0' && c <= '7'; }

// Reads what follows a backslash.
void AppendEscaped(TextCursor& in, std::string& out) {
  if (IsOctalDigit(in.Peek())) {
    char32_t code = 0;
    for (const char digit : in.TakeWhile(IsOctalDigit, in.Peek() <= '3' ? 3 : 2)) code = (code * 8) + (digit - '0');
    return AppendUtf8(code, out);
  }
  const char c = in.Peek();
  const size_t letter = std::string_view("abfnrtv").find(c);
  in.Skip(c);
  out += letter == std::string_view::npos ? c : "\a\b\f\n\r\t\v"[letter];
}

// Nothing if the closing quote is missing.
std::optional<std::string> ReadQuoted(TextCursor& in, char quote) {
  std::string text;
  while (!in.AtEnd()) {
    text += in.TakeWhile([quote](char c) { return c != quote && c != '\\'; });
    if (in.Skip(quote)) return text;
    if (in.Skip('\\')) AppendEscaped(in, text);
  }
  return std::nullopt;
}

TextCursor& PastSpaces(TextCursor& in) {
  in.TakeWhile(IsAsciiSpace);
  return in;
}

// The tokens are those of Java's StreamTokenizer, which Kafka's own client uses.
std::optional<std::string> ReadToken(TextCursor& in) {
  if (PastSpaces(in).Skip('"')) return ReadQuoted(in, '"');
  if (in.Skip('\'')) return ReadQuoted(in, '\'');
  const std::string word(
      in.TakeWhile([](char c) { return !IsAsciiSpace(c) && !std::string_view("=;\"'").contains(c); }));
  return word.empty() ? std::nullopt : std::optional(word);
}

std::optional<JaasLogin> ReadLogin(TextCursor& in) {
  const std::optional<std::string> module = ReadToken(in);
  const std::string flag = ToLower(ReadToken(in).value_or(""));
  if (!module || !std::ranges::contains(Split("required requisite sufficient optional", ' '), flag))
    return std::nullopt;
  JaasLogin login{.module = module->substr(module->rfind('.') + 1)};
  while (!PastSpaces(in).Skip(';') && !in.AtEnd()) {
    const std::optional<std::string> name = ReadToken(in);
    const std::optional<std::string> value = name && PastSpaces(in).Skip('=') ? ReadToken(in) : std::nullopt;
    if (!name || !value) return std::nullopt;
    login.options[*name] = *value;
  }
  return PastSpaces(in).AtEnd() ? std::optional(login) : std::nullopt;
}

}  // namespace

Result<JaasLogin> ParseJaas(std::string_view text) {
  TextCursor in(text);
  if (std::optional<JaasLogin> login = ReadLogin(in)) return *std::move(login);
  return Fail("INVALID_OPTIONS",
              "kafka.sasl.jaas.config must be one entry such as "
              R"(org.apache.kafka.common.security.plain.PlainLoginModule required username="..." password="...";)");
}

}  // namespace lakeload
