#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/expr.h"

// The statements about variables, widgets and functions.

namespace lakeload {

struct DeclareStatement {
  std::vector<QualifiedName> names;
  bool or_replace = false;
  /// Nothing if the default gives it.
  std::optional<DataType> type;
  std::optional<Expr> initial;
  /// The same as text, for `SET VAR name = DEFAULT`.
  std::string initial_sql = "NULL";
};

/// `SET VAR a = 1, b = 2` has a value for each name, and `SET VAR (a, b) = (query)` a query.
struct SetVariableStatement {
  std::vector<QualifiedName> names;
  /// The keyword DEFAULT is a column of that name.
  std::vector<Expr> values;
  QueryPtr query;
};

struct DropVariableStatement {
  QualifiedName name;
  bool if_exists = false;
};

struct ExecuteImmediateStatement {
  struct Argument {
    Expr value;
    std::optional<Identifier> name;
  };

  Expr sql;
  std::vector<QualifiedName> into;
  std::vector<Argument> arguments;
};

/// CREATE WIDGET or, without a default, REMOVE WIDGET.
struct WidgetStatement {
  Identifier name;
  std::optional<std::string> default_value;
};

/// What follows a function's name in CREATE FUNCTION.
struct FunctionDefinition {
  struct Parameter {
    Identifier name;
    DataType type;
    std::optional<Expr> default_value;
    std::string comment;
  };

  std::vector<Parameter> parameters;
  bool returns_table = false;
  /// For a table, a STRUCT of its columns. Nothing if the body gives it.
  std::optional<DataType> result;
  std::string comment;
  /// For a table, a subquery.
  Expr body;
  SourceSpan body_span;
};

struct CreateFunctionStatement {
  QualifiedName name;
  bool or_replace = false;
  bool if_not_exists = false;
  bool temporary = false;
  FunctionDefinition definition;
  /// The definition's text, in which each parameter marker has given way to its value.
  std::string sql;
};

struct DropFunctionStatement {
  QualifiedName name;
  bool temporary = false;
  bool if_exists = false;
};

struct DescribeFunctionStatement {
  QualifiedName name;
  bool extended = false;
};

struct ShowFunctionsStatement {
  bool shows_users = true;
  bool shows_system = true;
  std::optional<QualifiedName> schema;
  std::optional<StringLiteral> pattern;
};

/// The catalog keeps a function as a hidden view, with this before its name and its definition as the query.
inline constexpr std::string_view kFunctionViewPrefix = "__lakeload_function_";

inline QualifiedName FunctionViewName(QualifiedName function) {
  function.parts.back().insert(0, kFunctionViewPrefix);
  return function;
}

}  // namespace lakeload
