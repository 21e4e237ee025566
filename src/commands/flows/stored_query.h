#pragma once

#include <string>

#include "plan/binder.h"
#include "sql/expr.h"

namespace lakeload {

/// The text under which the catalog or a table keeps a query, so that it means the same from any working directory:
/// each relative path that it reads or names in an option is made absolute. Fails if a source holds a credential.
Result<std::string> ToStoredQuery(const PlanContext& context, const std::string& sql);

/// Whether this is a call of a table function whose first argument is a text that names a table.
bool TakesTableName(const Expr& call);

}  // namespace lakeload
