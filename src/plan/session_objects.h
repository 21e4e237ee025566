#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "plan/binder.h"

namespace lakeload {

/// What a session's statements have defined for those after them, besides temporary views.
struct SessionObjects {
  struct Variable {
    DataType type;
    Value value;
    std::string default_sql;
  };

  /// These two are by name, in lower case. A function is kept as the catalog keeps one: see kFunctionViewPrefix.
  std::map<std::string, Variable> variables;
  std::map<std::string, ViewDefinition> functions;
  std::map<std::string, std::string> widgets;
  /// What `:name` and getArgument give in the running statement: its parameters, else the widgets.
  std::map<std::string, std::string> arguments;
  /// The keys of SET that are no settings, with their values as they were written.
  std::map<std::string, std::string> own_keys;
  /// The running statement defines constraints, defaults or generated columns, which other engines compute too.
  bool defines_table_rules = false;
  /// Runs a DESCRIBE that stands in a query.
  std::function<Result<BoundQuery>(const PlanContext&, const std::string& statement)> describe;
};

/// How many parts of a path may name a variable: `name`, `session.name` or `system.session.name`.
size_t VariableNameLength(std::span<const std::string> path);

/// For a variable, a temporary function or a widget in a text that outlasts the session.
Failure TemporaryInStoredText(std::string_view kind, std::string_view name);

}  // namespace lakeload
