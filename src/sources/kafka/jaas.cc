#include "sources/kafka/jaas.h"

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace lakeload {
namespace {

// The tokens are those of Java's StreamTokenizer, which Kafka's own client uses.
class JaasCursor {
 public:
  explicit JaasCursor(std::string_view text) : rest_(text) {}

  bool AtEnd() {
    while (!rest_.empty() && IsAsciiSpace(rest_.front())) rest_.remove_prefix(1);
    return rest_.empty();
  }

  bool Skip(char c) {
    if (AtEnd() || rest_.front() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::optional<std::string> Token() {
    if (Skip('"')) return UpTo('"');
    if (Skip('\'')) return UpTo('\'');
    std::string word;
    while (!rest_.empty() && !IsAsciiSpace(rest_.front()) && !std::string_view("=;\"'").contains(rest_.front()))
      word += Take();
    return word.empty() ? std::nullopt : std::optional(word);
  }

 private:
  char Take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  [[nodiscard]] bool AtOctalDigit() const { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '7'; }

  void AppendEscaped(std::string& out) {
    if (!AtOctalDigit()) {
      const char c = Take();
      const size_t letter = std::string_view("abfnrtv").find(c);
      out += letter == std::string_view::npos ? c : "\a\b\f\n\r\t\v"[letter];
      return;
    }
    char32_t code = 0;
    for (int left = rest_.front() <= '3' ? 3 : 2; left > 0 && AtOctalDigit(); --left)
      code = (code * 8) + (Take() - '0');
    AppendUtf8(code, out);
  }

  std::optional<std::string> UpTo(char quote) {
    std::string text;
    while (!rest_.empty()) {
      const char c = Take();
      if (c == quote) return text;
      if (c == '\\' && !rest_.empty()) {
        AppendEscaped(text);
      } else {
        text += c;
      }
    }
    return std::nullopt;
  }

  std::string_view rest_;
};

std::optional<JaasLogin> ReadLogin(JaasCursor& in) {
  const std::optional<std::string> module = in.Token();
  const std::string flag = ToLower(in.Token().value_or(""));
  if (!module || !std::ranges::contains(Split("required requisite sufficient optional", ' '), flag))
    return std::nullopt;
  JaasLogin login{.module = module->substr(module->rfind('.') + 1)};
  while (!in.Skip(';') && !in.AtEnd()) {
    const std::optional<std::string> name = in.Token();
    const std::optional<std::string> value = name && in.Skip('=') ? in.Token() : std::nullopt;
    if (!name || !value) return std::nullopt;
    login.options[*name] = *value;
  }
  return in.AtEnd() ? std::optional(login) : std::nullopt;
}

}  // namespace

Result<JaasLogin> ParseJaas(std::string_view text) {
  JaasCursor in(text);
  if (std::optional<JaasLogin> login = ReadLogin(in)) return *std::move(login);
  return Fail("INVALID_OPTIONS",
              "kafka.sasl.jaas.config must be one entry such as "
              R"(org.apache.kafka.common.security.plain.PlainLoginModule required username="..." password="...";)");
}

}  // namespace lakeload
