#include "sources/log/selection.h"

#include <algorithm>

#include "base/text.h"
#include "sources/log/change_blocks.h"

namespace lakeload {
namespace {

// As the source spells it.
Result<std::string> ColumnNamed(const std::vector<std::string>& table, const Schema& all, const std::string& name) {
  if (const std::optional<size_t> slot = FindField(all, name)) return all[*slot].name;
  return Fail(kUnresolvedColumn, "{} has no column {}.{}", SpellName(table), QuoteName(name),
              Suggestion(name, FieldNames(all)));
}

}  // namespace

bool ChangeSelection::Selects(std::string_view column) const {
  const auto is_this = [&](const Identifier& name) { return EqualsIgnoreCase(name.text, column); };
  return std::ranges::any_of(columns.names, is_this) != columns.is_except || std::ranges::contains(keys, column);
}

Schema ChangeSelection::ColumnsOf(const LogTable& table) const {
  Schema schema = table.remote.ToSchema();
  std::erase_if(schema, [&](const Field& column) { return !Selects(column.name); });
  return schema;
}

Result<ChangeSelection> CompleteSelection(const LogTable& table, ChangeSelection selection) {
  const std::string shown = SpellName(table.name);
  for (std::string& key : selection.keys) {
    key = TRY(ColumnNamed(table.name, table.remote.ToSchema(), key));
    if (!std::ranges::contains(table.logged_columns, key)) {
      return Fail(kLogNotReady,
                  "The log does not give {} for a deleted row of {}. Use the table's own key, or give it REPLICA "
                  "IDENTITY FULL.",
                  QuoteName(key), shown);
    }
  }
  if (selection.keys.empty()) selection.keys = table.keys;
  if (selection.keys.empty() && selection.mode == LogMode::kHistory)
    return Fail("INVALID_OPTIONS", "{} has no primary key, and SCD type 2 needs one. Give primary_keys.", shown);
  Schema taken = ChangeFields();
  for (const Field& column : selection.ColumnsOf(table)) {
    if (FindField(taken, column.name)) {
      return Fail("COLUMN_ALREADY_EXISTS", "The column {} of {} has the name of another. Put it in exclude_columns.",
                  QuoteName(column.name), shown);
    }
    taken.push_back(column);
  }
  if (taken.size() == ChangeFields().size()) return Fail("INVALID_OPTIONS", "No column of {} is selected.", shown);
  return selection;
}

Status CheckNamedColumns(const std::vector<std::string>& table, const Schema& all, const ColumnSet& columns) {
  for (const Identifier& name : columns.names) TRY(ColumnNamed(table, all, name.text));
  return {};
}

}  // namespace lakeload
