#pragma once

#include "commands/context.h"

// WITH SCHEMA EVOLUTION.

namespace lakeload {

/// A source's columns, under the names that they go to in a table with this schema.
Result<Schema> WrittenColumns(const CommandContext& context, const InsertStatement& statement, const Schema& table);
/// Also makes each `*` leave alone the table's columns that the source lacks.
Result<Schema> WrittenColumns(const CommandContext& context, MergeStatement& statement, const Schema& table);

/// The table with the columns and struct fields that only `written` has.
Snapshot Evolved(const Snapshot& table, const Schema& written);

}  // namespace lakeload
