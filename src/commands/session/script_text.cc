// What the public API says about SQL text without running it.

#include <utility>

#include "lakeload/session.h"
#include "sql/lexer.h"
#include "sql/parser.h"

namespace lakeload {

Result<std::string> WithLiterals(std::string_view script, const std::map<std::string, std::string>& named,
                                 const std::vector<std::string>& positional) {
  std::string result;
  size_t copied = 0;
  size_t markers = 0;
  const auto text_of = [&](Token token) { return script.substr(token.span.begin, token.span.end - token.span.begin); };
  const auto replace = [&](SourceSpan span, const std::string& literal) {
    result.append(script.substr(copied, span.begin - copied)).append(" " + literal + " ");
    copied = span.end;
  };
  Lexer lexer(script);
  Token before;
  Token last;
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
    if (text_of(token) == "?" && markers++ < positional.size()) replace(token.span, positional[markers - 1]);
    // `column:name` is a JSON path.
    const bool is_path = before.span.end == last.span.begin && before.kind != TokenKind::kEnd &&
                         (before.kind != TokenKind::kSymbol || text_of(before) == ")" || text_of(before) == "]");
    if (text_of(last) == ":" && last.span.end == token.span.begin && !is_path) {
      if (const auto found = named.find(std::string(text_of(token))); found != named.end())
        replace({last.span.begin, token.span.end}, found->second);
    }
    before = std::exchange(last, token);
  }
  if (markers != positional.size())
    return Fail("UNBOUND_SQL_PARAMETER", "There are {} values for {} `?`.", positional.size(), markers);
  return result.append(script.substr(copied));
}

bool IsCompleteScript(std::string_view text) { return EndsInCompleteStatement(text); }

bool MayHoldSecret(std::string_view text) {
  return !SqlSource(std::string(text)).MayShow({0, static_cast<uint32_t>(text.size())});
}

}  // namespace lakeload
