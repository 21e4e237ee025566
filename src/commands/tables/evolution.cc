#include "commands/tables/evolution.h"

#include <algorithm>

#include "base/text.h"
#include "plan/changes/table_rules.h"
#include "types/merge.h"

namespace lakeload {

Result<Schema> WrittenColumns(const CommandContext& context, const InsertStatement& statement, const Schema& table) {
  // Their values may be DEFAULT, and they name no new column.
  if (!statement.columns.empty() || std::holds_alternative<ValuesBlock>(statement.query->body)) return Schema();
  const PlanContext planning = context.planning.Fresh();
  Schema written = TRY(Binder(planning, context.source).BindQuery(*statement.query)).ToSchema();
  if (statement.by_name) return written;
  const auto fixed =
      std::ranges::count_if(statement.partition, [](const auto& part) { return part.value.has_value(); });
  written.erase(written.begin(), written.begin() + std::clamp(std::ssize(table) - fixed, 0Z, std::ssize(written)));
  return written;
}

Result<Schema> WrittenColumns(const CommandContext& context, MergeStatement& statement, const Schema& table) {
  const PlanContext planning = context.planning.Fresh();
  BoundQuery source = TRY(Binder(planning, context.source).BindRelation(statement.source));
  std::erase_if(source.columns, [](const BoundColumn& column) { return column.hidden; });
  const Schema offered = source.ToSchema();
  const auto is_star = [](const MergeClause& clause) {
    return clause.action != RowAction::kDelete && clause.assignments.empty();
  };
  Schema written = offered;
  std::erase_if(written, [&](const Field& column) {
    const auto names_it = [&](const std::string& name) { return EqualsIgnoreCase(name, column.name); };
    return std::ranges::none_of(statement.clauses, [&](const MergeClause& clause) {
      if (is_star(clause)) return std::ranges::none_of(clause.excepted, names_it, &Identifier::text);
      return std::ranges::any_of(clause.assignments,
                                 [&](const Assignment& set) { return names_it(set.column.parts.back()); });
    });
  });
  for (MergeClause& clause : statement.clauses) {
    std::erase_if(clause.excepted, [&](const Identifier& name) {
      return FindField(offered, name.text) && !FindField(table, name.text) && !FindField(written, name.text);
    });
    for (const Field& column : table) {
      if (is_star(clause) && !FindField(offered, column.name)) clause.excepted.push_back({column.name, clause.span});
    }
  }
  return written;
}

Snapshot Evolved(const Snapshot& table, const Schema& written) {
  const DataType held = DataType::Struct(table.schema());
  const DataType evolved = WithNewFields(held, VoidAsString(DataType::Struct(AsNullable(written))));
  return evolved == held ? table : table.WithSchema(evolved.children());
}

}  // namespace lakeload
