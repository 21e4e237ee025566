#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "sql/ast.h"

namespace lakeload {

using SqlBindings = std::map<std::string, std::string>;

/// Gives the text of an expression inside IDENTIFIER(...) that is more than strings, such as a variable.
using NameEvaluator = std::function<Result<std::string>(const SqlSource&, const Expr&)>;

struct ParsedStatement {
  SqlSource source;
  Statement statement;
};

/// Reads a script a statement at a time, so that those before a syntax error can run.
class ScriptParser {
 public:
  /// Each `${name}` is replaced by its variable's text, which is then read as SQL. Each `:name` is a string literal
  /// with its parameter's value.
  explicit ScriptParser(std::string_view script, const SqlBindings& variables = {}, SqlBindings parameters = {},
                        SourcePosition start = {}, NameEvaluator evaluate = {});

  /// Nothing at the end of the script. An error ends the script too.
  Result<std::optional<ParsedStatement>> Next();

 private:
  std::string script_;
  SqlBindings parameters_;
  NameEvaluator evaluate_;
  size_t offset_ = 0;
  SourcePosition position_;
};

/// The statements of a script that starts at `start`, each with its `;`, for a reader whose variables change on the
/// way.
std::vector<std::pair<std::string_view, SourcePosition>> SplitStatements(std::string_view script, SourcePosition start);

/// False if `text` stops inside a quote or comment, or in a statement that no `;` has ended.
bool EndsInCompleteStatement(std::string_view text);

/// Whether a table property belongs to the definition of a streaming table or a materialized view.
bool IsReservedProperty(std::string_view key);

/// `DECIMAL(10,2)`, `array<struct<a:int>>`.
Result<DataType> ParseDataType(std::string_view text);
/// `id INT NOT NULL, name STRING`, or a STRUCT type.
Result<Schema> ParseDdlSchema(std::string_view text);
/// `main.default.orders`, as SQL spells it; or a path with a slash, for delta.`path`. Its span is empty.
Result<QualifiedName> ParseTableName(std::string_view text);
/// The spans refer to `source`.
Result<Expr> ParseExpression(const SqlSource& source);
Result<QueryPtr> ParseQuery(const SqlSource& source);
Result<FunctionDefinition> ParseFunctionDefinition(const SqlSource& source);

}  // namespace lakeload
