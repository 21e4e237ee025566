#include "sources/database/remote_database.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "formats/typed/conform.h"
#include "sources/database/mysql.h"
#include "sources/database/postgresql.h"
#include "types/merge.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

Schema SchemaOf(std::span<const RemoteColumn> columns) {
  Schema schema;
  for (const RemoteColumn& column : columns) schema.push_back({column.name, column.type});
  return schema;
}

Result<DataPtr> Convert(const DataPtr& stored, const Field& column, const ReadRequest& request) {
  ReadFaults faults;
  Result<DataPtr> converted = Simplify(stored).and_then(
      [&](const DataPtr& simple) { return Conform(simple, column.name, {column.name, column.type}, request, faults); });
  if (converted && faults.empty()) return converted;
  return Fail("DATABASE_VALUE_DOES_NOT_FIT",
              "The database's column {} {}. Mend the value, or read a view that casts the column to text.",
              QuoteName(column.name),
              converted ? Format("has the value {}, which is no {}", Quoted(faults[0].json), column.type.ToSql())
                        : "cannot be read: " + converted.error().message);
}

// A driver's batches in these types, without the first `to_skip` rows.
StreamPtr InTypes(StreamPtr stored, const Schema& schema, const TimeZone& zone, int64_t to_skip) {
  ReadRequest request;
  request.zone = request.options.text.zone = zone;
  request.options.text.number_style = NumberStyle::kPlain;
  return StreamFrom([=, stored = std::move(stored), layout = ToArrowSchema(schema)] mutable -> Result<BatchPtr> {
    while (BatchPtr batch = TRY(stored->Next())) {
      const int64_t skipped = std::min(to_skip, batch->num_rows());
      to_skip -= skipped;
      if (skipped == batch->num_rows()) continue;
      if (skipped > 0) batch = batch->Slice(skipped);
      std::vector<DataPtr> columns;
      for (const Field& column : schema)
        columns.push_back(TRY(Convert(batch->column_data(static_cast<int>(columns.size())), column, request)));
      return arrow::RecordBatch::Make(layout, batch->num_rows(), std::move(columns));
    }
    return nullptr;
  });
}

// A driver's message may repeat any option, and a password that stands inside one.
std::vector<std::string> SecretsIn(const std::map<std::string, std::string>& options) {
  std::vector<std::string> secrets;
  for (const auto& [key, value] : options) {
    secrets.insert(secrets.begin(), value);
    if (const size_t at = value.rfind('@'), colon = value.rfind(':', at); colon < at && at != std::string::npos)
      secrets.push_back(value.substr(colon + 1, at - colon - 1));
    const std::string pairs = ReplaceAll(ReplaceAll(value, "&", " "), ";", " ");
    for (const std::string_view part : Split(pairs, ' ')) {
      if (part.contains('=')) secrets.emplace_back(part.substr(part.find('=') + 1));
    }
  }
  // Shorter ones would garble the message, and tell nothing.
  std::erase_if(secrets, [](const std::string& secret) { return secret.size() < 4; });
  return secrets;
}

Result<std::shared_ptr<RemoteDatabase>> OpenByDriver(DriverSettings settings, const TimeZone& zone,
                                                     const Monitor& monitor) {
  auto& options = settings.database_options;
  const auto take = [&](const char* key) { return options.contains(key) ? options.extract(key).mapped() : ""; };
  settings.driver = take("driver");
  settings.entrypoint = take("entrypoint");
  const std::string quote = take("identifierquote");
  settings.secrets = SecretsIn(options);
  if (settings.driver == "postgresql" || settings.driver.contains("adbc_driver_postgresql"))
    return OpenPostgresql(settings, zone, monitor);
  settings.is_bundled = settings.driver == "sqlite" || settings.driver == "adbc_driver_sqlite";
  if (settings.is_bundled) settings.driver = "ll_adbc_driver_sqlite.so";
  if (settings.driver.contains("adbc_driver_sqlite")) return OpenSqlite(std::move(settings), zone, monitor);
  std::shared_ptr<DatabaseClient> client = TRY(ConnectByAdbc(std::move(settings), monitor));
  client->TurnOffAutocommit();
  return std::make_shared<RemoteDatabase>(std::move(client), zone, quote.empty() ? '"' : quote[0]);
}

}  // namespace

Schema RemoteTable::ToSchema() const { return SchemaOf(columns); }

Result<std::shared_ptr<RemoteDatabase>> RemoteDatabase::Open(const Connection& connection, const TimeZone& zone,
                                                             const Monitor& monitor) {
  const std::string shown = "The connection " + QuoteName(connection.name);
  if (connection.type == "adbc")
    return OpenByDriver({.shown = shown, .database_options = connection.options}, zone, monitor);
  if (connection.type == "postgresql") return OpenPostgresql(PostgresqlSettings(connection), zone, monitor);
  if (connection.type == "mysql") return OpenMysql(TRY(MysqlSession::Open(connection, monitor)), zone);
  if (connection.type != "sqlite")
    return Fail("CONNECTION_TYPE_NOT_SUPPORTED", "{} leads to {}, which is no database.", shown, connection.type);
  const std::string uri = Format("file:{}?mode=ro", PercentEncode(connection.options.at("path"), "/._-"));
  return OpenSqlite({shown, "ll_adbc_driver_sqlite.so", true, "", {{"uri", uri}}}, zone, monitor);
}

Result<RemoteTable> RemoteDatabase::Describe(std::span<const std::string> name) {
  std::string quoted;
  for (const std::string& part : name) quoted += (quoted.empty() ? "" : ".") + Quote(part);
  return DescribeRows(std::move(quoted));
}

Result<RemoteTable> RemoteDatabase::DescribeQuery(const std::string& query) { return DescribeRows(AsRelation(query)); }

Result<std::vector<std::string>> RemoteDatabase::ListTables(const std::string& schema) {
  const std::string rows =
      Format("information_schema.tables WHERE table_schema = {} AND table_type = 'BASE TABLE' ORDER BY 1",
             TRY(Literal({schema})));
  std::vector<std::string> names;
  for (const Row& row : TRY(ReadRows(*TRY(Read({{"name", TypeKind::kString, "table_name"}}, rows)))))
    names.push_back(row[0].text());
  return names;
}

// The query may end in a comment.
std::string RemoteDatabase::AsRelation(const std::string& query) { return Format("({}\n) q", query); }

Result<RemoteTable> RemoteDatabase::DescribeRows(std::string rows) {
  RemoteTable table{std::move(rows)};
  const DatabaseClient::Answer answer = TRY(client_->Query(Format("SELECT * FROM {} WHERE 1 = 0", table.name)));
  for (const auto& field : answer.schema->fields()) {
    const DataPtr sample = TRY(Simplify(TRY(FromArrow(arrow::MakeEmptyArray(field->type())))->data()));
    table.columns.push_back({field->name(), VoidAsString(TRY(InferredTypeOf(*sample))), Quote(field->name())});
  }
  return table;
}

Result<StreamPtr> RemoteDatabase::Read(const std::vector<RemoteColumn>& columns, const std::string& rows) {
  return Typed(Format("SELECT {} FROM {}", SelectList(columns), rows), columns);
}

Result<std::optional<RemoteValue>> RemoteDatabase::Highest(const RemoteColumn& column, const std::string& rows) {
  const std::string sql = Format("SELECT max({}) FROM {}", Quote(column.name), rows);
  DatabaseClient::Answer answer = TRY(client_->Query(sql));
  const auto* time = dynamic_cast<const arrow::TimestampType*>(answer.schema->field(0)->type().get());
  const bool is_instant = time != nullptr && !time->timezone().empty();
  const StreamPtr values = InTypes(std::move(answer.batches), {{column.name, column.type}}, TimeZone(), 0);
  const Value value = TRY(ReadRows(*values)).at(0)[0];
  if (value.is_null()) return std::nullopt;
  return RemoteValue{ValueToText(value, column.type) + (is_instant ? "+00:00" : ""), column.type.IsNumeric()};
}

Result<int64_t> RemoteDatabase::Count(const std::string& rows) {
  const StreamPtr count = TRY(Typed("SELECT count(*) FROM " + rows, {{"count", TypeKind::kLong}}));
  return TRY(ReadRows(*count)).at(0)[0].integer();
}

std::string RemoteDatabase::Quote(std::string_view name) const {
  const std::string quote(1, quote_);
  return quote + ReplaceAll(name, quote, quote + quote) + quote;
}

// The value may come from a table's ledger, which whoever writes to the table's folder can edit.
Result<std::string> RemoteDatabase::Literal(const RemoteValue& value) {
  const bool is_plain = value.is_number ? value.text.find_first_not_of("0123456789+-.eE") == std::string::npos &&
                                              !value.text.contains("--")
                                        : !value.text.contains('\\') && !value.text.contains('\0');
  if (!is_plain) return Fail("INVALID_CURSOR_COLUMNS", "The value {} cannot serve as a cursor.", Quoted(value.text));
  return value.is_number ? value.text : StandardString(value.text);
}

std::string RemoteDatabase::SelectList(std::span<const RemoteColumn> columns) {
  std::string list;
  for (const RemoteColumn& column : columns) list += (list.empty() ? "" : ", ") + column.expression;
  return list.empty() ? "1" : list;
}

std::string RemoteDatabase::StandardString(std::string_view text) { return "'" + ReplaceAll(text, "'", "''") + "'"; }

Result<StreamPtr> RemoteDatabase::Typed(const std::string& sql, const std::vector<RemoteColumn>& columns,
                                        int64_t skipped) {
  return InTypes(TRY(client_->Query(sql)).batches, SchemaOf(columns), zone_, skipped);
}

Result<std::vector<Row>> RemoteDatabase::Texts(const std::vector<std::string>& expressions, const std::string& rows) {
  std::vector<RemoteColumn> columns;
  columns.reserve(expressions.size());
  for (const std::string& each : expressions)
    columns.push_back({"", TypeKind::kString, Format("CAST({} AS TEXT)", each)});
  return ReadRows(*TRY(Read(columns, rows)));
}

}  // namespace lakeload
