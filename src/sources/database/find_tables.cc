#include "sources/database/find_tables.h"

#include <algorithm>

#include "base/text.h"
#include "lakeload/quoting.h"
#include "plan/reader_call.h"
#include "sources/database/remote_database.h"

namespace lakeload {
namespace {

std::string InBackticksWith(std::span<const std::string> names, std::string_view separator) {
  std::vector<std::string> quoted;
  std::ranges::transform(names, std::back_inserter(quoted), InBackticks);
  return Join(quoted, separator);
}

Status ReadByQuery(RemoteDatabase& database, const Connection& connection, std::map<std::string, std::string> options,
                   SourceTable& table) {
  const RemoteTable remote = TRY(database.Describe(table.name));
  if (!remote.unique_keys.empty()) table.keys = remote.unique_keys[0];
  if (options.contains("primarykeys")) table.keys = TRY(ParseNames(options["primarykeys"]));
  std::string arguments =
      Format("{}, table => {}", QuoteString(connection.name), QuoteString(InBackticksWith(table.name, ".")));
  const std::string& cursor = options["cursorcolumn"];
  if (!cursor.empty()) {
    arguments += ", cursorColumn => " + QuoteString(cursor);
    if (!table.keys.empty() && !options.contains("appends"))
      arguments += ", primaryKeys => " + QuoteString(InBackticksWith(table.keys, ", "));
    if (options.contains("lookback")) arguments += ", lookBack => " + QuoteString(options["lookback"]);
    // Of two versions with one cursor, the one that was read later wins.
    table.sequence = Format("named_struct('cursor', {}, 'read_at', current_timestamp())",
                            InBackticksWith(TRY(ParseNames(cursor)), ", "));
    table.is_deleted = options["deletioncondition"];
  }
  table.relation = Format("{}read_database({})", cursor.empty() ? "" : "STREAM ", arguments);
  return {};
}

}  // namespace

Result<std::vector<SourceTable>> FindDatabaseTables(const PlanContext& context, const Connection& connection,
                                                    const TableSelection& selection) {
  const bool has_cursor = selection.options.contains("cursorcolumn");
  for (const auto& [key, value] : selection.options) {
    if (key == "primarykeys" || key == "appends" || key == "cursorcolumn") continue;
    if (key != "lookback" && key != "deletioncondition")
      return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "A pipeline from a database has no option {}.", Quoted(key));
    if (!has_cursor) return Fail("INVALID_OPTIONS", "look_back and deletion_condition need cursor_column.");
  }
  const bool follows_log = !has_cursor && (connection.type == "postgresql" || connection.type == "mysql");
  std::vector<SourceTable> tables = {{selection.name}};
  if (follows_log && !selection.is_schema) return tables;

  const std::shared_ptr<RemoteDatabase> database =
      TRY(RemoteDatabase::Open(connection, context.session.zone, context.monitor));
  if (selection.is_schema) {
    tables.clear();
    for (const std::string& name : TRY(database->ListTables(selection.name.back()))) {
      tables.push_back({selection.name});
      tables.back().name.push_back(name);
    }
  }
  for (SourceTable& table : tables) {
    if (!follows_log) TRY(ReadByQuery(*database, connection, selection.options, table));
  }
  return tables;
}

}  // namespace lakeload
