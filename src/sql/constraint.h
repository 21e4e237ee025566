#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "sql/ddl.h"

namespace lakeload {

/// `PRIMARY KEY`, `CHECK` and so on.
std::string_view KindWords(TableConstraint::Kind kind);
/// As it follows `CONSTRAINT name`.
std::string ConstraintText(const TableConstraint& constraint);
/// Reads such a text. The spans of the result refer to it.
Result<TableConstraint> ParseConstraintText(std::string_view text);

}  // namespace lakeload
