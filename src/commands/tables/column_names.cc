#include "commands/tables/column_names.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "commands/tables/edit_fields.h"
#include "delta/clustering.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "lakeload/quoting.h"
#include "ledger/path_column.h"
#include "plan/changes/change_plan.h"
#include "plan/changes/table_keys.h"
#include "query/table_target.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

constexpr auto kStatsColumnsProperty = "delta.dataSkippingStatsColumns";

bool StartsWith(const ColumnPath& path, const ColumnPath& start) {
  return path.size() >= start.size() &&
         std::ranges::equal(std::span(path).first(start.size()), start, EqualsIgnoreCase);
}

// Adds, from left to right, the names of this column and of its fields. A lambda's parameter hides a column.
void FindUses(const Expr& expr, const ColumnPath& column, std::map<uint32_t, const Expr*>& uses) {
  if (expr.kind == ExprKind::kColumn && StartsWith(expr.path, column)) uses[expr.span.begin] = &expr;
  if (expr.kind == ExprKind::kLambda && std::ranges::any_of(expr.path, std::bind_front(EqualsIgnoreCase, column[0])))
    return;
  for (const Expr& child : expr.children) FindUses(child, column, uses);
}

Result<size_t> CountUses(const std::string& sql, const ColumnPath& column) {
  const Expr parsed = TRY(ParseExpression(SqlSource(sql)));
  std::map<uint32_t, const Expr*> uses;
  FindUses(parsed, column, uses);
  return uses.size();
}

Result<std::string> WithNewName(std::string sql, const ColumnPath& column, const std::string& name) {
  const Expr parsed = TRY(ParseExpression(SqlSource(sql)));
  std::map<uint32_t, const Expr*> uses;
  FindUses(parsed, column, uses);
  for (const Expr* use : uses | std::views::values | std::views::reverse) {
    std::vector<std::string> parts;
    std::ranges::transform(use->path, std::back_inserter(parts), QuoteName);
    // The new name may be a keyword.
    parts[column.size() - 1] = InBackticks(name);
    sql.replace(use->span.begin, use->span.end - use->span.begin, Join(parts, "."));
  }
  ColumnPath renamed = column;
  renamed.back() = name;
  if (TRY(CountUses(sql, renamed)) == uses.size()) return sql;
  return Fail("DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE", "In {}, the name {} means something else. Choose another.",
              sql, QuoteName(name));
}

// The table's metadata while its columns change.
class ColumnEditor {
 public:
  ColumnEditor(const CommandContext& context, const Snapshot& table) : context_(context), table_(table) {}

  Status TurnMappingOn() {
    TRY(CheckWritable(table_));
    if (MappingOf(table_) == ColumnMapping::kNone) properties_[kMappingModeProperty] = "name";
    metadata_ = TRY(WithMappedColumns(metadata_, table_.schema()));
    schema_ = TRY(SchemaFromJson(metadata_.schema_json));
    return {};
  }

  Status Rename(const QualifiedName& path, const Identifier& name) {
    TRY(EditSiblings(source_, schema_, path, [&](Schema& siblings) -> Status {
      const size_t slot = TRY(FieldNamed(source_, siblings, path.parts.back(), path.span));
      if (name.text.empty()) return source_.FailAt(name.span, "INVALID_IDENTIFIER", "A column needs a name.");
      if (FindField(siblings, name.text).value_or(slot) != slot)
        return source_.FailAt(name.span, "FIELD_ALREADY_EXISTS", "The table has this column already.");
      NoteForLedger(path, siblings[slot], name.text);
      siblings[slot].name = name.text;
      return {};
    }));
    const auto rename = [&](std::string& column) {
      if (StartsWith({column}, path.parts)) column = name.text;
    };
    std::ranges::for_each(metadata_.partition_columns, rename);
    for (Field& column : schema_) {
      if (const auto sql = GenerationOf(column)) SetGeneration(column, TRY(WithNewName(*sql, path.parts, name.text)));
    }
    for (auto& [key, sql] : properties_) {
      if (key.starts_with(kConstraintPrefix)) sql = TRY(WithNewName(sql, path.parts, name.text));
    }
    for (TableConstraint& key : TRY(KeysOfTable(properties_))) {
      std::ranges::for_each(key.columns, rename, &Identifier::text);
      if (IsThisTable(key.parent)) std::ranges::for_each(key.parent_columns, rename, &Identifier::text);
      properties_[std::string(kKeyPrefix) + key.name.text] = ConstraintText(key);
    }
    EditStatsColumns([&](const std::string& each) { return WithNewName(each, path.parts, name.text); });
    return {};
  }

  // False if there is no such column, and that is accepted.
  Result<bool> Drop(const QualifiedName& path, bool if_exists) {
    const Status dropped = EditSiblings(source_, schema_, path, [&](Schema& siblings) -> Status {
      const size_t slot = TRY(FieldNamed(source_, siblings, path.parts.back(), path.span));
      if (siblings.size() == 1)
        return source_.FailAt(path.span, "DELTA_UNSUPPORTED_DROP_COLUMN", "No other column or field would be left.");
      NoteForLedger(path, siblings[slot], "");
      siblings.erase(siblings.begin() + static_cast<ptrdiff_t>(slot));
      return {};
    });
    if (if_exists && FailedWith(dropped, ErrorKind::kUnresolvedColumn)) return false;
    if (!dropped) return Failure(dropped.error());
    const auto is_dropped = [&](const std::string& column) { return StartsWith({column}, path.parts); };
    for (const TableConstraint& key : TRY(KeysOfTable(properties_))) {
      if (std::ranges::any_of(key.columns, is_dropped, &Identifier::text) ||
          (IsThisTable(key.parent) && std::ranges::any_of(key.parent_columns, is_dropped, &Identifier::text)))
        properties_.erase(std::string(kKeyPrefix) + key.name.text);
    }
    EditStatsColumns([&](const std::string& each) -> Result<std::string> {
      return TRY(CountUses(each, path.parts)) > 0 ? "" : each;
    });
    return true;
  }

  // Of a column that has been dropped.
  [[nodiscard]] Status CheckUnused(const ColumnPath& path) const {
    if (std::ranges::any_of(metadata_.partition_columns, [&](const auto& each) { return StartsWith({each}, path); }))
      return Fail("DELTA_UNSUPPORTED_DROP_PARTITION_COLUMN", "The table is partitioned by this column.");
    if (std::ranges::any_of(TRY(ClusteringOf(table_)), [&](const ColumnPath& each) { return StartsWith(each, path); }))
      return Fail("DELTA_UNSUPPORTED_DROP_CLUSTERING_COLUMN", "Take this column out of CLUSTER BY first.");
    for (const Field& column : schema_) {
      const std::optional<std::string> sql = GenerationOf(column);
      if (!sql || TRY(CountUses(*sql, path)) == 0) continue;
      return Fail("DELTA_GENERATED_COLUMNS_DEPENDENT_COLUMN_CHANGE", "{} is generated from this column. Drop that too.",
                  QuoteName(column.name));
    }
    for (const auto& [key, sql] : properties_) {
      if (!key.starts_with(kConstraintPrefix) || TRY(CountUses(sql, path)) == 0) continue;
      return Fail("DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE", "The constraint {} uses this column. Drop that first.",
                  QuoteName(key.substr(kConstraintPrefix.size())));
    }
    return {};
  }

  Result<Changes> Finish(Changes changes) {
    metadata_.schema_json = SchemaToJson(schema_);
    // Finds the uses that are no plain names, such as that of x in points[0].x.
    if (const Result<TableTarget> target = MakeTarget(context_.planning, context_.engine, table_.location(), metadata_);
        !target) {
      return Fail("DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE", "A rule of the table would no longer work. {}",
                  target.error().message);
    }
    if (const std::optional<Txn> ledger = TRY(RenamePathColumns(table_, text_columns_)))
      changes.txns.push_back(*ledger);
    changes.metadata = metadata_;
    return changes;
  }

 private:
  [[nodiscard]] bool IsThisTable(const QualifiedName& name) const {
    if (name.parts.empty()) return false;
    const Result<ResolvedTable> named = context_.resolver.ResolveTable(name, Use::kNone);
    return named && named->location == table_.location();
  }

  void NoteForLedger(const QualifiedName& path, const Field& field, const std::string& new_name) {
    if (path.parts.size() == 1 && field.type.Is(TypeKind::kString)) text_columns_[ToLower(field.name)] = new_name;
  }

  // A column for which `edit` gives nothing leaves the list.
  void EditStatsColumns(const std::function<Result<std::string>(const std::string&)>& edit) {
    const auto list = properties_.find(kStatsColumnsProperty);
    if (list == properties_.end()) return;
    std::vector<std::string> columns;
    for (const std::string_view each : Split(list->second, ',')) {
      const std::string column(Trim(each));
      // What cannot be made out names no column.
      columns.push_back(edit(column).value_or(column));
    }
    std::erase(columns, "");
    list->second = Join(columns, ",");
    if (columns.empty()) properties_.erase(list);
  }

  const CommandContext& context_;
  const Snapshot& table_;
  const SqlSource& source_ = context_.source;
  Metadata metadata_ = table_.metadata();
  Properties& properties_ = metadata_.configuration;
  Schema schema_;
  // As RenamePathColumns takes them.
  std::map<std::string, std::string> text_columns_;
};

}  // namespace

Result<Changes> RenamingOf(const CommandContext& context, const Snapshot& table,
                           const AlterTableStatement::RenameColumn& rename) {
  ColumnEditor editor(context, table);
  TRY(editor.TurnMappingOn());
  TRY(editor.Rename(rename.path, rename.new_name));
  ColumnPath renamed = rename.path.parts;
  renamed.back() = rename.new_name.text;
  return editor.Finish(
      {"RENAME COLUMN", {{"oldColumnPath", SpellName(rename.path.parts)}, {"newColumnPath", SpellName(renamed)}}});
}

Result<Changes> RemovalOf(const CommandContext& context, const Snapshot& table,
                          const AlterTableStatement::DropColumns& drop) {
  ColumnEditor editor(context, table);
  TRY(editor.TurnMappingOn());
  std::vector<std::string> names;
  for (const QualifiedName& path : drop.paths) {
    if (TRY(editor.Drop(path, drop.if_exists))) names.push_back(SpellName(path.parts));
  }
  if (names.empty()) return Changes();
  for (const QualifiedName& path : drop.paths) TRY(context.source.At(path.span, editor.CheckUnused(path.parts)));
  return editor.Finish({"DROP COLUMNS", {{"columns", TextsToJson(names)}}});
}

}  // namespace lakeload
