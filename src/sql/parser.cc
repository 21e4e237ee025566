#include "sql/parser.h"

#include <utility>

#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

// A variable without a value stays, and is an error unless it turns out to be in a comment.
std::string Substitute(std::string_view script, const SqlBindings& variables) {
  std::string result;
  for (size_t at = script.find("${"); at != std::string_view::npos; at = script.find("${")) {
    const size_t length = VariableLength(script.substr(at));
    const auto found = length > 0 ? variables.find(std::string(script.substr(at + 2, length - 3))) : variables.end();
    const bool known = found != variables.end();
    result.append(script.substr(0, at)).append(known ? found->second : "${");
    script.remove_prefix(at + (known ? length : 2));
  }
  return result.append(script);
}

struct Extent {
  /// Without the comments around it and the `;`. Empty if there is no token.
  std::string_view statement;
  /// With them.
  size_t consumed = 0;
  bool terminated = false;
};

// Looks no further than it takes to see that a statement is too long, which is then all of `statement`.
Extent FindStatement(std::string_view script) {
  const std::string_view window = script.substr(0, kMaxStatementBytes + 1);
  Lexer lexer(window);
  Token token = lexer.Next();
  SourceSpan span = {token.span.begin, token.span.begin};
  for (; token.kind != TokenKind::kEnd && window[token.span.begin] != ';'; token = lexer.Next()) {
    span.end = token.span.end;
  }
  const bool terminated = token.kind != TokenKind::kEnd;
  if (!terminated && window.size() > kMaxStatementBytes) return {window, script.size()};
  return {window.substr(span.begin, span.end - span.begin), token.span.end, terminated};
}

template <typename T>
Result<T> ParseWhole(const SqlSource& source, const SqlBindings& parameters, Result<T> (*rule)(TokenCursor&),
                     const NameEvaluator& evaluate = {}) {
  TokenCursor in = TRY(TokenCursor::Over(source, parameters, evaluate));
  T parsed = TRY(rule(in));
  TRY(in.ExpectEnd());
  return parsed;
}

Result<Schema> ParseColumnsOrStruct(TokenCursor& in) {
  if (in.PeekIs(0, {"STRUCT"}) && in.PeekIs(1, {"<", "<>"})) return TRY(ParseType(in)).children();
  return MakeSchema(in.source(), TRY(in.List([](TokenCursor& at) { return ParseColumn(at, /*in_table=*/false); })));
}

// Only a script has variables. In a schema or a stored query, `${name}` is text.
Status CheckVariables(const SqlSource& source) {
  if (!source.text().contains("${")) return {};
  Lexer lexer(source.text());
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd && token.kind != TokenKind::kUnclosed;
       token = lexer.Next()) {
    const std::string_view text = source.TextOf(token.span);
    for (size_t at = text.find('$'); at != std::string_view::npos; at = text.find('$', at + 1)) {
      const size_t length = VariableLength(text.substr(at));
      if (length == 0) continue;
      const auto begin = static_cast<uint32_t>(token.span.begin + at);
      return source.FailAt({begin, static_cast<uint32_t>(begin + length)}, "UNRESOLVED_VARIABLE",
                           "The variable {} has no value. Give it one with --var NAME=VALUE, or with SET.",
                           text.substr(at, length));
    }
  }
  return {};
}

}  // namespace

ScriptParser::ScriptParser(std::string_view script, const SqlBindings& variables, SqlBindings parameters,
                           SourcePosition start, NameEvaluator evaluate)
    : script_(Substitute(script, variables)),
      parameters_(std::move(parameters)),
      evaluate_(std::move(evaluate)),
      position_(start) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (script_.starts_with(kByteOrderMark)) offset_ = kByteOrderMark.size();
}

Result<std::optional<ParsedStatement>> ScriptParser::Next() {
  while (offset_ < script_.size()) {
    const std::string_view rest = std::string_view(script_).substr(offset_);
    const Extent extent = FindStatement(rest);
    const SourcePosition start = position_.After({rest.begin(), extent.statement.begin()});
    position_ = position_.After(rest.substr(0, extent.consumed));
    offset_ += extent.consumed;
    if (extent.statement.empty()) continue;

    SqlSource source(std::string(extent.statement), start);
    Result<Statement> statement =
        CheckVariables(source).and_then([&] { return ParseWhole(source, parameters_, ParseStatement, evaluate_); });
    if (!statement) offset_ = script_.size();
    return ParsedStatement{std::move(source), TRY(std::move(statement))};
  }
  return std::nullopt;
}

std::vector<std::pair<std::string_view, SourcePosition>> SplitStatements(std::string_view script,
                                                                         SourcePosition start) {
  std::vector<std::pair<std::string_view, SourcePosition>> statements;
  while (!script.empty()) {
    const std::string_view text = script.substr(0, FindStatement(script).consumed);
    statements.emplace_back(text, std::exchange(start, start.After(text)));
    script.remove_prefix(text.size());
  }
  return statements;
}

bool EndsInCompleteStatement(std::string_view text) {
  while (true) {
    const Extent extent = FindStatement(text);
    // No more text can mend a statement that is too long.
    if (!extent.terminated) return extent.statement.empty() || extent.statement.size() > kMaxStatementBytes;
    text.remove_prefix(extent.consumed);
  }
}

Result<DataType> ParseDataType(std::string_view text) {
  return ParseWhole(SqlSource(std::string(text)), {}, ParseType);
}

Result<Schema> ParseDdlSchema(std::string_view text) {
  return ParseWhole(SqlSource(std::string(text)), {}, ParseColumnsOrStruct);
}

Result<QualifiedName> ParseTableName(std::string_view text) {
  if (text.contains('/') && !text.contains('`')) return QualifiedName{{"delta", std::string(text)}};
  const Result<Expr> name = ParseExpression(SqlSource(std::string(text)));
  if (name && name->kind == ExprKind::kColumn) return QualifiedName{name->path};
  return Fail("INVALID_IDENTIFIER",
              "{} is no table name. Put a part that holds other characters than letters, digits and _ in backticks.",
              Quoted(text));
}

Result<Expr> ParseExpression(const SqlSource& source) { return ParseWhole(source, {}, ParseExpr); }

Result<QueryPtr> ParseQuery(const SqlSource& source) { return ParseWhole<QueryPtr>(source, {}, ParseQuery); }

Result<FunctionDefinition> ParseFunctionDefinition(const SqlSource& source) {
  return ParseWhole<FunctionDefinition>(source, {}, ParseFunctionDefinition);
}

}  // namespace lakeload
