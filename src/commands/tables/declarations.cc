#include "commands/tables/declarations.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "commands/tables/open_table.h"
#include "delta/clustering.h"
#include "delta/properties.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "plan/changes/change_plan.h"
#include "plan/changes/table_keys.h"
#include "plan/changes/table_rules.h"
#include "plan/expr_walk.h"
#include "storage/path.h"

namespace lakeload {
namespace {

using enum TableConstraint::Kind;

// Empty if no constraint has this name.
std::string PropertyOfConstraint(const Properties& properties, const std::string& name) {
  for (const std::string_view prefix : {kConstraintPrefix, kKeyPrefix}) {
    if (std::string key = std::string(prefix) + name; properties.contains(key)) return key;
  }
  return "";
}

std::string NewName(const ConstrainedTable& table, const TableConstraint& constraint) {
  std::string stem(FileName(table.name.parts.back()));
  if (constraint.kind == kForeignKey) stem += "_" + constraint.parent.parts.back();
  stem = ToLower(stem) + std::array{"_check", "_pk", "_uk", "_fk"}.at(std::to_underlying(constraint.kind));
  std::string name = stem;
  for (int number = 2; !PropertyOfConstraint(table.properties, name).empty(); ++number)
    name = Format("{}_{}", stem, number);
  return name;
}

Result<std::optional<TableConstraint>> PrimaryKeyOf(const Properties& properties) {
  const std::vector<TableConstraint> keys = TRY(KeysOfTable(properties));
  const auto found = std::ranges::find(keys, kPrimaryKey, &TableConstraint::kind);
  return found == keys.end() ? std::nullopt : std::optional(*found);
}

// Gives them the letter case of the schema.
Status FindColumns(const SqlSource& source, const Schema& schema, std::vector<Identifier>& columns) {
  for (Identifier& column : columns)
    column.text = schema[TRY(FieldNamed(source, schema, column.text, column.span))].name;
  return {};
}

// Makes the key name its parent in full, and with its columns.
Status FindParent(const CommandContext& context, const ConstrainedTable& table, TableConstraint& key) {
  const SqlSource& source = context.source;
  const SourceSpan span = key.parent.span;
  if (TRY(context.resolver.IsDeltaPath(key.parent)))
    return source.FailAt(span, "UNSUPPORTED_FEATURE", "A foreign key refers to a table by its name.");
  const FullName parent = TRY(source.At(span, context.resolver.Qualify(ObjectKind::kTable, key.parent)));
  if (!table.is_refreshed) {
    std::optional<Snapshot> other;
    if (context.resolver.Qualify(ObjectKind::kTable, table.name) != parent)
      other = TRY(OpenTable(context, key.parent, Use::kDescribe)).snapshot;
    if (key.parent_columns.empty()) {
      const auto primary = TRY(PrimaryKeyOf(other ? other->metadata().configuration : table.properties));
      if (!primary)
        return source.FailAt(span, "INVALID_FOREIGN_KEY", "This table has no primary key. Name its columns here.");
      for (const Identifier& column : primary->columns) key.parent_columns.push_back({column.text, span});
    }
    TRY(FindColumns(source, other ? other->schema() : table.schema, key.parent_columns));
  }
  key.parent.parts = parent;
  if (key.parent_columns.empty() || key.parent_columns.size() == key.columns.size()) return {};
  return source.FailAt(span, "INVALID_FOREIGN_KEY", "The key has {} columns, and refers to {}.", key.columns.size(),
                       key.parent_columns.size());
}

Status CheckKey(const CommandContext& context, const ConstrainedTable& table, TableConstraint& key) {
  if (!table.is_refreshed || !table.schema.empty()) TRY(FindColumns(context.source, table.schema, key.columns));
  if (key.kind == kForeignKey) return FindParent(context, table, key);
  if (key.kind != kPrimaryKey) return {};
  if (const std::optional<TableConstraint> held = TRY(PrimaryKeyOf(table.properties))) {
    return context.source.FailAt(key.name.span, "MULTIPLE_PRIMARY_KEYS", "The table has the primary key {} already.",
                                 QuoteName(held->name.text));
  }
  for (const Identifier& column : key.columns) {
    if (!table.is_refreshed) table.schema[FindField(table.schema, column.text).value()].nullable = false;
  }
  return {};
}

// All are computed at once, so none can use another's value.
Status CheckGenerations(const PlanContext& context, const Schema& schema) {
  const BoundQuery row = ScanOf(context, SourceOfBatches(schema, {}));
  for (const Field& column : schema) {
    if (!GenerationOf(column)) continue;
    std::set<ColumnId> used;
    CollectColumns(TRY(BindGeneration(context, column, row.columns)), used);
    for (size_t slot = 0; slot < schema.size(); ++slot) {
      if (!IsComputed(schema[slot]) || !used.contains(row.columns[slot].id)) continue;
      return Fail("DELTA_INVALID_GENERATED_COLUMN_REFERENCES",
                  "{} cannot be generated from {}, which is generated too.", QuoteName(column.name),
                  QuoteName(schema[slot].name));
    }
  }
  return {};
}

}  // namespace

Result<std::string> AddConstraint(const CommandContext& context, const ConstrainedTable& table,
                                  TableConstraint constraint) {
  const SourceSpan span = constraint.name.span;
  std::string name = constraint.name.text.empty() ? NewName(table, constraint) : ToLower(constraint.name.text);
  if (const std::string held = PropertyOfConstraint(table.properties, name); !held.empty()) {
    const std::string& text = table.properties.at(held);
    return context.source.FailAt(span, "DELTA_CONSTRAINT_ALREADY_EXISTS",
                                 "The table has a constraint of this name: {}. Drop it first.",
                                 held.starts_with(kKeyPrefix) ? text : Format("CHECK ({})", text));
  }
  if (constraint.kind != kCheck) {
    TRY(CheckKey(context, table, constraint));
    table.properties[std::string(kKeyPrefix) + name] = ConstraintText(constraint);
    return name;
  }
  const Properties check = {{std::string(kConstraintPrefix) + name, constraint.condition_sql}};
  if (!table.is_refreshed) {
    const BoundQuery row = ScanOf(context.planning, SourceOfBatches(table.schema, {}));
    TRY(BindConstraints(context.planning, check, kConstraintPrefix, row.columns));
  }
  table.properties.insert_range(check);
  return name;
}

Status AddConstraints(const CommandContext& context, const ConstrainedTable& table,
                      std::vector<TableConstraint> constraints) {
  // TBLPROPERTIES may have given some.
  TRY(KeysOfTable(table.properties));
  // A foreign key may refer to the table's own primary key.
  std::ranges::stable_sort(constraints, {}, &TableConstraint::kind);
  for (TableConstraint& constraint : constraints) TRY(AddConstraint(context, table, std::move(constraint)));
  return {};
}

Result<std::optional<std::pair<std::string, std::string>>> RemoveConstraint(const TableConstraint& wanted,
                                                                            Properties& properties) {
  std::string name = ToLower(wanted.name.text);
  for (const TableConstraint& key : name.empty() ? TRY(KeysOfTable(properties)) : std::vector<TableConstraint>()) {
    const bool has_columns =
        std::ranges::equal(key.columns, wanted.columns, EqualsIgnoreCase, &Identifier::text, &Identifier::text);
    if (key.kind == wanted.kind && (key.kind == kPrimaryKey || has_columns)) name = key.name.text;
  }
  const std::string property = PropertyOfConstraint(properties, name);
  if (property.empty()) return std::nullopt;
  return std::pair(name, properties.extract(property).mapped());
}

Status CheckColumnDeclarations(const CommandContext& context, const CreateTableStatement& table) {
  for (const Field& column : table.columns) {
    if (DefaultTextOf(column)) TRY(CheckDefault(context.planning, column));
  }
  for (const Identifier& name : table.partitioned_by) {
    const std::optional<size_t> slot = FindField(table.columns, name.text);
    if (!slot || !IdentityOf(table.columns[*slot])) continue;
    return context.source.FailAt(name.span, "DELTA_IDENTITY_COLUMNS_PARTITION_NOT_SUPPORTED",
                                 "An identity column would give each row a partition of its own.");
  }
  // A materialized view's query may be yet to give some types.
  if (std::ranges::contains(table.columns, DataType(), &Field::type)) return {};
  return CheckGenerations(context.planning, table.columns);
}

void SetClustering(const Clustering& clustering, Properties& properties) {
  properties.erase(kAutoClusteringProperty);
  if (clustering.is_automatic) {
    properties[kAutoClusteringProperty] = "true";
    return;
  }
  std::vector<ColumnPath> columns;
  std::ranges::transform(clustering.columns, std::back_inserter(columns), &QualifiedName::parts);
  if (!columns.empty()) properties[kClusteringProperty] = ClusteringToJson(columns);
}

}  // namespace lakeload
