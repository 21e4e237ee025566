#include "sources/database/read_database.h"

#include <arrow/record_batch.h>

#include <array>
#include <set>

#include "base/text.h"
#include "plan/reader_call.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

Status SetOption(ReadDatabaseCall& call, std::string_view name, const std::string& value) {
  const std::string key = ReplaceAll(ToLower(name), "_", "");
  if (key == "table") {
    call.table = ParseRemoteName(value);
  } else if (key == "query") {
    call.query = Trim(value);
    if (call.query.ends_with(';')) call.query.pop_back();
  } else if (key == "cursorcolumn") {
    const std::vector<std::string> names = TRY(ParseNames(value));
    if (names.size() != 1) return Fail("INVALID_CURSOR_COLUMNS", "The cursor is one column.");
    call.cursor = names[0];
  } else if (key == "primarykeys") {
    call.keys = TRY(ParseNames(value));
  } else if (key == "lookback") {
    call.look_back = value;
  } else {
    return Fail(
        "INVALID_OPTIONS.UNKNOWN_OPTION", "read_database has table, query, cursorColumn, primaryKeys and lookBack.{}",
        Suggestion(name, std::to_array<std::string>({"table", "query", "cursorColumn", "primaryKeys", "lookBack"})));
  }
  return {};
}

}  // namespace

std::vector<std::string> ParseRemoteName(const std::string& text) {
  // The database's own SQL has double quotes, and a name such as `order-items` needs none here.
  const Result<QualifiedName> parsed = ParseTableName(text.contains('`') ? text : ReplaceAll(text, "\"", "`"));
  return parsed && !text.contains('/') ? parsed->parts : NameOfKey(text);
}

Result<ReadDatabaseCall> BindReadDatabaseCall(const PlanContext& context, const SqlSource& source, const Expr& call) {
  constexpr ReaderSignature kSignature{
      "read_database('connection', table => 'name' | query => 'text', option => value, ...)"};
  const auto [connection, options] = TRY(kSignature.Bind(context, source, call));
  ReadDatabaseCall read;
  read.connection = TRY(source.At(connection.span, context.resolver.ResolveConnection(connection.text)));
  for (const auto& [name, value] : options) TRY(source.At(name.span, SetOption(read, name.text, value.text)));
  if (read.table.empty() == read.query.empty()) return kSignature.Misused(source, call.span);
  return read;
}

Result<OpenRemoteTable> OpenRemoteTable::Open(const PlanContext& context, const ReadDatabaseCall& call) {
  OpenRemoteTable opened{TRY(RemoteDatabase::Open(call.connection, context.session.zone, context.monitor))};
  opened.table =
      TRY(call.query.empty() ? opened.database->Describe(call.table) : opened.database->DescribeQuery(call.query));
  std::set<std::string> names;
  for (const RemoteColumn& column : opened.table.columns) {
    if (names.insert(ToLower(column.name)).second) continue;
    return Fail("COLUMN_ALREADY_EXISTS",
                "{} has two columns {} that differ only in case. Read a query that renames one.",
                call.query.empty() ? opened.table.name : "The query", QuoteName(column.name));
  }
  return opened;
}

std::shared_ptr<RowSource> DatabaseSource(const PlanContext& context, const ReadDatabaseCall& call,
                                          OpenRemoteTable opened, const RemoteRows& rows) {
  const auto unused_session =
      std::make_shared<std::atomic<std::shared_ptr<RemoteDatabase>>>(std::move(opened.database));
  const auto open = [=, zone = context.session.zone, &monitor = context.monitor](
                        size_t, std::span<const size_t> slots) -> Result<StreamPtr> {
    std::vector<RemoteColumn> columns;
    for (const size_t slot : slots) columns.push_back(opened.table.columns[slot]);
    std::shared_ptr<RemoteDatabase> session = unused_session->exchange(nullptr);
    if (rows.from && !session) session = TRY(RemoteDatabase::Open(call.connection, zone, monitor));
    StreamPtr rest = rows.from ? TRY(session->Read(columns, *rows.from)) : StreamOf({});
    return StreamFrom([held = SelectColumns(StreamOf(rows.held), slots), rest = std::move(rest),
                       count = rows.count] -> Result<BatchPtr> {
      BatchPtr batch = TRY(held->Next());
      if (!batch) batch = TRY(rest->Next());
      if (batch) *count += batch->num_rows();
      return batch;
    });
  };
  // To count the rows would cost a scan.
  return SourceFrom(opened.table.ToSchema(), 1'000'000, 1, open);
}

Result<BoundQuery> ScanDatabase(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  const Expr& call = CallOf(relation);
  const ReadDatabaseCall read = TRY(BindReadDatabaseCall(context, source, call));
  OpenRemoteTable opened = TRY(source.At(call.span, OpenRemoteTable::Open(context, read)));
  const RemoteRows all{opened.table.name};
  return ScanOf(context, DatabaseSource(context, read, std::move(opened), all));
}

}  // namespace lakeload
