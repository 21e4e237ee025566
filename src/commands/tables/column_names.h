#pragma once

#include "commands/context.h"
#include "delta/commit.h"

// RENAME COLUMN and DROP COLUMN. They change no data file, and so turn column mapping on.

namespace lakeload {

/// All that names the column follows it: partitions, constraints, generated columns, statistics and the load history.
Result<Changes> RenamingOf(const CommandContext& context, const Snapshot& table,
                           const AlterTableStatement::RenameColumn& rename);

/// Without an operation if there is nothing to drop. A key goes with any of its columns.
Result<Changes> RemovalOf(const CommandContext& context, const Snapshot& table,
                          const AlterTableStatement::DropColumns& drop);

}  // namespace lakeload
