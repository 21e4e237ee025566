#include "sql/parse/token_cursor.h"
#include "lakeload/quoting.h"

#include <algorithm>

#include "sql/parse/grammar.h"
#include "types/text/quantity_text.h"

namespace lakeload {

Result<TokenCursor> TokenCursor::Over(const SqlSource& source, const SqlBindings& parameters, NameEvaluator evaluate) {
  if (source.text().size() > kMaxStatementBytes) {
    return source.FailAt({}, "STATEMENT_TOO_LARGE", "The statement is longer than the limit of 16 MiB.");
  }
  TokenCursor cursor(source, parameters, std::move(evaluate));
  Lexer lexer(source.text());
  uint32_t end = 0;
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
    TRY(CheckToken(source, token));
    cursor.tokens_.push_back(token);
    end = token.span.end;
  }
  cursor.tokens_.push_back({TokenKind::kEnd, {end, end}});
  return cursor;
}

const Token& TokenCursor::Peek(size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

bool TokenCursor::AtName(size_t ahead) const {
  return Peek(ahead).kind == TokenKind::kWord || Peek(ahead).kind == TokenKind::kQuotedName;
}

bool TokenCursor::AtString() const { return Peek().kind == TokenKind::kString || (PeekIs(0, {":"}) && AtName(1)); }

bool TokenCursor::PeekIs(size_t ahead, std::initializer_list<std::string_view> choices) const {
  const std::string_view text = PeekText(ahead);
  return std::ranges::any_of(
      choices, [&](std::string_view choice) { return text.size() == choice.size() && EqualsIgnoreCase(text, choice); });
}

Token TokenCursor::Take() { return AtEnd() ? Peek() : tokens_[next_++]; }

bool TokenCursor::Match(std::string_view phrase, bool listed) {
  size_t count = 0;
  for (; !phrase.empty(); ++count) {
    const std::string_view word = phrase.substr(0, phrase.find(' '));
    if (!PeekIs(count, {word})) {
      Note(next_ + count, {phrase, listed || count > 0});
      return false;
    }
    phrase.remove_prefix(std::min(phrase.size(), word.size() + 1));
  }
  next_ += count;
  return true;
}

void TokenCursor::Note(size_t index, Expectation expectation) {
  if (index > furthest_) {
    furthest_ = index;
    expectations_.clear();
  }
  if (index == furthest_ && !expectation.text.empty()) expectations_.push_back(expectation);
}

bool TokenCursor::Accept(std::string_view phrase) { return Match(phrase, true); }
bool TokenCursor::AcceptUnlisted(std::string_view phrase) { return Match(phrase, false); }

Status TokenCursor::Expect(std::string_view phrase) {
  if (!Accept(phrase)) return Unexpected();
  return {};
}

Status TokenCursor::ExpectEnd() {
  if (!AtEnd()) return Unexpected("the end of the statement");
  return {};
}

std::string TokenCursor::DescribeExpectations() const {
  std::vector<std::string> listed;
  for (const Expectation& expectation : expectations_) {
    const std::string text =
        IsAsciiLetter(expectation.text[0]) ? std::string(expectation.text) : Quoted(expectation.text);
    if (expectation.listed && !std::ranges::contains(listed, text)) listed.push_back(text);
  }
  if (listed.empty()) return {};
  const std::string others = Join(std::span(listed).first(listed.size() - 1), ", ");
  return Format(": expected {}{}{}", others, others.empty() ? "" : " or ", listed.back());
}

std::string TokenCursor::SuggestKeyword() const {
  std::vector<std::string> keywords;
  for (const Expectation& expectation : expectations_) {
    const std::string_view word = expectation.text.substr(0, expectation.text.find(' '));
    if (word[0] >= 'A' && word[0] <= 'Z') keywords.emplace_back(word);
  }
  const auto suggest = [&](size_t index) {
    const std::string_view word = source_->TextOf(tokens_[index].span);
    return tokens_[index].kind == TokenKind::kWord && word.size() > 2 ? Suggestion(word, keywords) : std::string();
  };
  const std::string for_alias = bare_alias_ && *bare_alias_ + 1 == furthest_ ? suggest(*bare_alias_) : std::string();
  return for_alias.empty() ? suggest(furthest_) : for_alias;
}

Failure TokenCursor::Unexpected(std::string_view wanted) {
  Note(next_, {wanted});
  const Token& token = tokens_[furthest_];
  std::string place;
  if (token.kind == TokenKind::kEnd) {
    place = " at the end of the statement";
  } else if (token.kind == TokenKind::kString) {
    place = " at a string";
  } else if (source_->MayShow(token.span)) {
    place = " at " + Quoted(source_->TextOf(token.span));
  }
  const bool follows_hyphen = source_->TextOf(token.span) == "-" && furthest_ > 0 &&
                              tokens_[furthest_ - 1].kind == TokenKind::kWord &&
                              tokens_[furthest_ - 1].span.end == token.span.begin;
  return source_->FailAt(token.span, "PARSE_SYNTAX_ERROR", "Syntax error{}{}.{}", place, DescribeExpectations(),
                         follows_hyphen ? " A name with a hyphen needs backticks: `my-name`." : SuggestKeyword());
}

Status TokenCursor::Refuse(std::initializer_list<std::string_view> phrases) {
  const uint32_t mark = Mark();
  for (const std::string_view phrase : phrases) {
    if (AcceptUnlisted(phrase)) {
      return source_->FailAt(SpanFrom(mark), "UNSUPPORTED_FEATURE", "Lakeload does not support {} here.", phrase);
    }
  }
  return {};
}

Result<Identifier> TokenCursor::Name() {
  if (!AtName()) return Unexpected("a name");
  const SourceSpan span = Take().span;
  return Identifier{DecodeName(source_->TextOf(span)), span};
}

bool TokenCursor::AtAlias(size_t ahead) const {
  return AtName(ahead) &&
         !PeekIs(ahead,
                 {"ANTI",        "AS",    "CLUSTER",   "CROSS", "DISTRIBUTE", "EXCEPT", "FROM",   "FULL",  "GROUP",
                  "HAVING",      "INNER", "INTERSECT", "JOIN",  "LATERAL",    "LEFT",   "LIMIT",  "MINUS", "NATURAL",
                  "OFFSET",      "ON",    "ORDER",     "PIVOT", "QUALIFY",    "RIGHT",  "SELECT", "SEMI",  "SORT",
                  "TABLESAMPLE", "UNION", "UNPIVOT",   "USING", "WHERE",      "WINDOW"});
}

Result<std::optional<Identifier>> TokenCursor::Alias() {
  if (AcceptUnlisted("AS")) return TRY(Name());
  if (!AtAlias()) return std::nullopt;
  bare_alias_ = next_;
  return TRY(Name());
}

Result<std::vector<Identifier>> TokenCursor::NameList() { return ListInParentheses(&TokenCursor::Name); }

Result<std::string> TokenCursor::IdentifierText() {
  const uint32_t mark = Mark();
  const size_t bound_before = bound_.size();
  const Expr expr = TRY(ParseExpr(*this));
  const auto is_string = [](const Expr& part) {
    return part.kind == ExprKind::kLiteral && part.type.Is(TypeKind::kString);
  };
  const std::span parts =
      expr.kind == ExprKind::kCall && expr.name == "concat" ? std::span(expr.children) : std::span(&expr, 1);
  std::string text;
  if (std::ranges::all_of(parts, is_string)) {
    for (const Expr& part : parts) text += part.value.text();
    return text;
  }
  if (!evaluate_) {
    return source_->FailAt(expr.span, "NOT_A_CONSTANT_STRING.NOT_CONSTANT",
                           "Here, IDENTIFIER takes only strings and parameters, with || between them.");
  }
  text = TRY(evaluate_(*source_, expr));
  bound_.resize(bound_before);
  return bound_.emplace_back(std::move(text), SpanFrom(mark)).text;
}

// The text inside IDENTIFIER(...) can only ever become a name.
Result<std::vector<std::string>> TokenCursor::IdentifierClause() {
  const uint32_t mark = Mark();
  const std::string text = TRY(IdentifierText());
  const SourceSpan span = SpanFrom(mark);
  TRY(Expect(")"));

  std::vector<std::string> parts;
  Lexer lexer(text);
  const auto text_of = [&](Token token) { return text.substr(token.span.begin, token.span.end - token.span.begin); };
  for (Token name = lexer.Next(); name.kind == TokenKind::kWord || name.kind == TokenKind::kQuotedName;
       name = lexer.Next()) {
    parts.push_back(DecodeName(text_of(name)));
    if (name.span.end == text.size()) return parts;
    if (text_of(lexer.Next()) != ".") break;
  }
  return source_->FailAt(span, "INVALID_IDENTIFIER",
                         "IDENTIFIER needs a name such as a.b.c, with backticks around a part that holds other "
                         "characters than letters, digits and _.");
}

Result<QualifiedName> TokenCursor::DottedName() {
  const uint32_t mark = Mark();
  std::vector<std::string> parts;
  while (true) {
    if (PeekIs(0, {"IDENTIFIER"}) && PeekIs(1, {"("})) {
      next_ += 2;
      parts.append_range(TRY(IdentifierClause()));
    } else {
      parts.push_back(TRY(Name()).text);
    }
    if (!PeekIs(0, {"."}) || PeekIs(1, {"*"})) return QualifiedName{std::move(parts), SpanFrom(mark)};
    Take();
  }
}

Result<StringLiteral> TokenCursor::String(bool joins_neighbours) {
  if (!AtString()) return Unexpected("a string in quotes");
  const uint32_t mark = Mark();
  if (AcceptUnlisted(":")) {
    const std::string name = TRY(Name()).text;
    const auto found = parameters_->find(name);
    if (found == parameters_->end()) {
      return source_->FailAt(SpanFrom(mark), "UNBOUND_SQL_PARAMETER",
                             "This parameter has no value. Give it one with --param NAME=VALUE.");
    }
    if (FindInvalidUtf8(found->second)) {
      return source_->FailAt(SpanFrom(mark), "INVALID_UTF8_STRING", "This parameter's value is not UTF-8 text.");
    }
    return bound_.emplace_back(found->second, SpanFrom(mark));
  }
  std::string text;
  while (Peek().kind == TokenKind::kString) {
    const SourceSpan span = Take().span;
    const std::optional<std::string> piece = DecodeString(source_->TextOf(span));
    if (!piece) return source_->FailAt(span, "INVALID_UTF8_STRING", "A \\u escape in this string names no character.");
    text += *piece;
    if (!joins_neighbours) break;
  }
  return StringLiteral{std::move(text), SpanFrom(mark)};
}

std::string TokenCursor::BoundTextFrom(uint32_t mark) const {
  std::string text;
  const auto begin_of = [](const StringLiteral& parameter) { return parameter.span.begin; };
  for (auto parameter = std::ranges::lower_bound(bound_, mark, {}, begin_of); parameter != bound_.end(); ++parameter) {
    text.append(source_->TextOf({mark, parameter->span.begin})).append(QuoteString(parameter->text));
    mark = parameter->span.end;
  }
  return text.append(source_->TextOf(SpanFrom(mark)));
}

Result<int64_t> TokenCursor::WholeNumber() {
  const std::optional<int64_t> number = ParseCount(PeekText());
  if (!number) return Unexpected("a whole number");
  Take();
  return *number;
}

Nesting::~Nesting() {
  --in_.depth_;
  in_.deepest_ = std::max(in_.deepest_, outer_deepest_);
}

Status Nesting::Check() const {
  if (in_.deepest_ <= kMaxSqlNesting) return {};
  return in_.source().FailAt(in_.Peek().span, "STATEMENT_TOO_COMPLEX",
                             "The statement nests deeper than the limit of {} levels. Each operator in a chain such as "
                             "a + b + c is a level.",
                             kMaxSqlNesting);
}

Status Nesting::Wrap() {
  ++in_.deepest_;
  return Check();
}

}  // namespace lakeload
