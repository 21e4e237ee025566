#pragma once

#include <optional>

#include "plan/binder.h"
#include "sql/scripting.h"

// Functions that are written in SQL. Each is kept as a view, whose query is the text of a FunctionDefinition.

namespace lakeload {

/// The session's temporary function of that name, else the catalog's. It needs no privilege on the function.
Result<std::optional<ViewDefinition>> FindSqlFunction(const PlanContext& context, const QualifiedName& name);

/// The name of the function that a view keeps, as SQL spells it.
std::string SpellFunction(FullName view);

/// Gives an error about such a view the words for a function.
Error AboutFunction(Error error);

/// Checks the defaults and the body, and gives the type of the result: for a table, a STRUCT of its columns.
Result<DataType> CheckSqlFunction(const PlanContext& context, const SqlSource& source,
                                  const FunctionDefinition& definition, const ViewDefinition& view);

}  // namespace lakeload
