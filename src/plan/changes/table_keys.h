#pragma once

#include <string_view>
#include <vector>

#include "delta/actions.h"
#include "sql/constraint.h"

namespace lakeload {

/// A primary, unique or foreign key is a property whose key is this and its name. Its value is its ConstraintText.
inline constexpr std::string_view kKeyPrefix = "lakeload.key.";

/// Sorted by name.
Result<std::vector<TableConstraint>> KeysOfTable(const Properties& properties);

/// Each as `CONSTRAINT name ...`, for a list of columns.
Result<std::vector<std::string>> KeyDefinitionTexts(const Properties& properties);

}  // namespace lakeload
