#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "sql/lexer.h"
#include "sql/parser.h"

namespace lakeload {

/// The parser's place in a statement. It remembers what was looked for there, from which syntax errors are made.
///
/// A phrase is keywords in upper case and symbols, with spaces between: `"IF NOT EXISTS"`, `"WITH ("`.
class TokenCursor {
 public:
  static Result<TokenCursor> Over(const SqlSource& source, const SqlBindings& parameters, NameEvaluator evaluate = {});

  [[nodiscard]] const SqlSource& source() const { return *source_; }
  [[nodiscard]] const Token& Peek(size_t ahead = 0) const;
  [[nodiscard]] std::string_view PeekText(size_t ahead = 0) const { return source_->TextOf(Peek(ahead).span); }
  [[nodiscard]] bool AtEnd() const { return Peek().kind == TokenKind::kEnd; }
  [[nodiscard]] bool AtName(size_t ahead = 0) const;
  /// A name that is no keyword of the clauses that may follow a relation.
  [[nodiscard]] bool AtAlias(size_t ahead = 0) const;
  /// A string literal or a parameter.
  [[nodiscard]] bool AtString() const;
  /// Whether one token is one of these keywords or symbols.
  [[nodiscard]] bool PeekIs(size_t ahead, std::initializer_list<std::string_view> choices) const;
  Token Take();

  /// Where the next token starts, for SpanFrom.
  [[nodiscard]] uint32_t Mark() const { return Peek().span.begin; }
  [[nodiscard]] SourceSpan SpanFrom(uint32_t mark) const { return {mark, tokens_[next_ - 1].span.end}; }

  /// The text of that span, with a literal in place of each parameter.
  [[nodiscard]] std::string BoundTextFrom(uint32_t mark) const;

  /// Takes the whole phrase or nothing.
  bool Accept(std::string_view phrase);
  /// The same, for what is too common or too rare to be worth listing in an error. It may still be suggested.
  bool AcceptUnlisted(std::string_view phrase);
  Status Expect(std::string_view phrase);
  Status ExpectEnd();

  /// A syntax error at the furthest token reached. `wanted` describes one more thing that could stand here.
  Failure Unexpected(std::string_view wanted = {});
  /// Refuses, by name, Databricks syntax that comes next.
  Status Refuse(std::initializer_list<std::string_view> phrases);

  /// The value of a constant STRING. Empty where the statement is only checked, and not run.
  [[nodiscard]] Result<std::string> Evaluate(const Expr& expr) const {
    return evaluate_ ? evaluate_(*source_, expr) : "";
  }

  Result<Identifier> Name();
  /// `AS name`, or a name that is no keyword of the clauses that may follow.
  Result<std::optional<Identifier>> Alias();
  /// `(a, b)`.
  Result<std::vector<Identifier>> NameList();
  Result<QualifiedName> DottedName();
  /// Adjacent literals are one string.
  Result<StringLiteral> String(bool joins_neighbours = true);
  /// Digits alone.
  Result<int64_t> WholeNumber();

  /// One or more items with commas between.
  template <typename Parse, typename Item = std::invoke_result_t<Parse, TokenCursor&>::value_type>
  Result<std::vector<Item>> List(Parse parse) {
    std::vector<Item> items;
    do {
      items.push_back(TRY(std::invoke(parse, *this)));
    } while (Accept(","));
    return items;
  }

  /// The same, in parentheses.
  template <typename Parse>
  auto ListInParentheses(Parse parse) -> decltype(List(parse)) {
    TRY(Expect("("));
    auto items = TRY(List(parse));
    TRY(Expect(")"));
    return items;
  }

 private:
  friend class Nesting;

  struct Expectation {
    std::string_view text;
    bool listed = true;
  };

  TokenCursor(const SqlSource& source, const SqlBindings& parameters, NameEvaluator evaluate)
      : source_(&source), parameters_(&parameters), evaluate_(std::move(evaluate)) {}

  bool Match(std::string_view phrase, bool listed);
  void Note(size_t index, Expectation expectation);
  [[nodiscard]] std::string DescribeExpectations() const;
  [[nodiscard]] std::string SuggestKeyword() const;
  Result<std::string> IdentifierText();
  Result<std::vector<std::string>> IdentifierClause();

  const SqlSource* source_;
  const SqlBindings* parameters_;
  NameEvaluator evaluate_;
  /// Ends with a kEnd.
  std::vector<Token> tokens_;
  /// The parameters that were taken, and the expressions inside IDENTIFIER(...), with their values.
  std::vector<StringLiteral> bound_;
  size_t next_ = 0;
  size_t furthest_ = 0;
  std::vector<Expectation> expectations_;
  /// The last alias without AS, which may be a misspelled keyword.
  std::optional<size_t> bare_alias_;
  int depth_ = 0;
  int deepest_ = 0;
};

/// One level of a tree, for as long as it is being parsed. Bounds the height of the tree and of the parser's stack.
class Nesting {
 public:
  explicit Nesting(TokenCursor& in) : in_(in), outer_deepest_(std::exchange(in.deepest_, ++in.depth_)) {}
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting();

  Status Check() const;
  /// All that this level has parsed becomes the child of a new node, as `a + b` does in `a + b + c`.
  Status Wrap();

 private:
  TokenCursor& in_;
  int outer_deepest_;
};

}  // namespace lakeload
