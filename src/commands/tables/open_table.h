#pragma once

#include <string>

#include "commands/context.h"
#include "delta/snapshot.h"

namespace lakeload {

struct OpenedTable : ResolvedTable {
  Snapshot snapshot;
};

/// The latest version of a table that must exist.
Result<OpenedTable> OpenTable(const CommandContext& context, const QualifiedName& name, Use use);

/// The version that AS OF names, or else the latest.
Result<Snapshot> OpenAsOf(const CommandContext& context, const Relation::Table& table, const Snapshot& latest);

struct OpenedView {
  ViewDefinition definition;
  Schema columns;
  /// Nothing for a temporary view.
  std::optional<CatalogObject> object;
};

/// Nothing if the name is no view's.
Result<std::optional<OpenedView>> OpenView(const CommandContext& context, const QualifiedName& name);

/// The table's properties, and those that stand for its protocol.
Properties ShownProperties(const Snapshot& table);
/// Hides the credentials that another engine, or an earlier Lakeload, may have stored.
Properties Redacted(Properties properties);

/// The type as it was declared, in lower case: `varchar(10)`, `array<int>`.
std::string DeclaredType(const Field& column);
/// ` GENERATED ...`, or nothing.
std::string GenerationClause(const Field& field);
/// As CREATE TABLE takes it.
std::string ColumnDefinitionText(const Field& column);

}  // namespace lakeload
