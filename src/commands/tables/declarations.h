#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "commands/context.h"
#include "delta/actions.h"

// Checks what a statement declares of a table beyond its columns' types, and puts it into the table's properties.

namespace lakeload {

/// The table that a constraint is for.
struct ConstrainedTable {
  const QualifiedName& name;
  Schema& schema;
  Properties& properties;
  /// Its columns, and the tables that it refers to, may be yet to come. So little is checked, and no column changes.
  bool is_refreshed = false;
};

/// Gives the name, which is made up if the constraint has none. A primary key's columns become NOT NULL. The rows are
/// the caller's to check.
Result<std::string> AddConstraint(const CommandContext& context, const ConstrainedTable& table,
                                  TableConstraint constraint);
/// The same for all those of a CREATE.
Status AddConstraints(const CommandContext& context, const ConstrainedTable& table,
                      std::vector<TableConstraint> constraints);
/// Gives the name and the text of what it has removed, if anything.
Result<std::optional<std::pair<std::string, std::string>>> RemoveConstraint(const TableConstraint& wanted,
                                                                            Properties& properties);

/// Of defaults, generated columns and identity columns.
Status CheckColumnDeclarations(const CommandContext& context, const CreateTableStatement& table);

/// Asks the commit for this clustering.
void SetClustering(const Clustering& clustering, Properties& properties);

}  // namespace lakeload
