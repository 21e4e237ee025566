#include <rapidcheck.h>

#include <array>

#include "lakeload/quoting.h"
#include "sql/lexer.h"
#include "sql/spell.h"
#include "support/support.h"

namespace lakeload {
namespace {

size_t Below(size_t limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, limit)); }

// Pieces, given with spaces between, in a random order.
std::string Mix(std::string_view pieces, std::string_view separator) {
  const std::vector<std::string_view> choices = Split(pieces, ' ');
  std::string text;
  for (size_t count = Below(30); count > 0; --count) text.append(choices[Below(choices.size())]).append(separator);
  return text;
}

TEST(SqlProperties, TokensAdvanceThroughAnyBytes) {
  EXPECT_TRUE(rc::check([] {
    const std::string text = Mix("' \" ` \\ /* */ -- \n r x 1 . e - bd $ { } ; \xE2 \x80 \xC2 \xA0 é", "") +
                             *rc::gen::arbitrary<std::string>();
    Lexer lexer(text);
    const SqlSource source(text);
    uint32_t end = 0;
    for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
      RC_ASSERT(end <= token.span.begin && token.span.begin < token.span.end && token.span.end <= text.size());
      RC_ASSERT(!FindInvalidUtf8(ErrorOf(CheckToken(source, token))));
      end = token.span.end;
    }
  }));
}

TEST(SqlProperties, QuotedTextComesBackWhole) {
  EXPECT_TRUE(rc::check([] {
    const std::string text = Mix("' \" ` \\ /* -- \n \r ; % _ u0041 101 n ${v} :p é", "");
    RC_ASSERT(std::get<ListStatement>(Must(ParseFirst("LIST " + QuoteString(text)))).path.text == text);
    RC_ASSERT(std::get<ListStatement>(Must(ParseFirst("LIST :p", {}, {{"p", text}}))).path.text == text);
    const Statement use = Must(ParseFirst("USE IDENTIFIER(:p)", {}, {{"p", QuoteName(text)}}));
    RC_ASSERT(std::get<UseStatement>(use).name.parts == std::vector{text});
  }));
}

TEST(SqlProperties, AnyTokensParseOrGetAPlace) {
  EXPECT_TRUE(rc::check([] {
    const std::array starts = {"SELECT ", "SELECT a FROM ", "COPY INTO t ", "CREATE TABLE t (a ", "DESCRIBE ", "SHOW "};
    const std::string text =
        starts.at(Below(starts.size())) +
        Mix("( ( ) ) , . * - :: : [ ] < > -> => @ a `b` 1 1.5 'x' SELECT FROM AS CASE WHEN END IN NOT IS "
            "INTERVAL DAY TO trim cast date_add OVER JOIN UNION VALUES WITH STRUCT INT IDENTIFIER",
            " ");
    // Cutting it at each token reaches every rule at the end of its input.
    for (size_t end = text.find(' '); end != std::string::npos; end = text.find(' ', end + 1)) {
      const Result<Statement> parsed = ParseFirst(text.substr(0, end));
      if (!parsed) RC_ASSERT(parsed.error().message.contains("\nAt line 1, column "));
    }
  }));
}

struct Sample {
  std::string text;
  std::string tree;
  size_t level = 0;
};

// With no more parentheses than precedence needs.
Sample RandomExpr(int depth) {
  static constexpr std::array kLoosestFirst = {"<", "|", "^", "&", "<<", "-", "/"};
  if (depth == 0 || Below(4) == 0) return {"a", "a", kLoosestFirst.size()};
  const size_t level = Below(kLoosestFirst.size());
  const Sample left = RandomExpr(depth - 1);
  const Sample right = RandomExpr(depth - 1);
  const char* gap = std::array{"", " ", "\r\n", "/* /* ' */ */", " -- ;\n"}.at(Below(5));
  return {(left.level < level ? "(" + left.text + ")" : left.text) + gap + kLoosestFirst.at(level) + " " +
              (right.level <= level ? "(" + right.text + ")" : right.text),
          Format("{}({}, {})", kLoosestFirst.at(level), left.tree, right.tree), level};
}

void CheckSpans(const SqlSource& source, const Expr& expr) {
  RC_ASSERT(Spell(Must(ParseExpression(SqlSource(std::string(source.TextOf(expr.span)))))) == Spell(expr));
  for (const Expr& child : expr.children) CheckSpans(source, child);
}

TEST(SqlProperties, TreesSurvivePrintingAndEachSpanHoldsItsNode) {
  EXPECT_TRUE(rc::check([] {
    const Sample sample = RandomExpr(5);
    const SqlSource source(sample.text);
    const Expr expr = Must(ParseExpression(source));
    RC_ASSERT(Spell(expr) == sample.tree);
    CheckSpans(source, expr);
  }));
}

}  // namespace
}  // namespace lakeload
