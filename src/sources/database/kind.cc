#include "plan/inputs.h"
#include "plan/reader_call.h"
#include "sources/database/find_tables.h"
#include "sources/database/read_database.h"
#include "sources/registry.h"
#include "storage/path.h"
#include "types/text/datetime_text.h"

namespace lakeload {
namespace {

// PostgreSQL's client may use this machine's files, or log in as the account that Lakeload runs under.
Status PreparePostgresql(const Resolver& resolver, Connection& connection) {
  const std::map<std::string, std::string>& options = connection.options;
  const auto root = options.find("sslrootcert");
  const bool uses_machine = options.at("host").find_first_of("/@,") != std::string::npos ||
                            !options.contains("password") || options.at("password").empty() ||
                            options.contains("sslcert") || options.contains("sslkey") ||
                            (root != options.end() && root->second != "system");
  if (!uses_machine) return {};
  return resolver.RequireAdministrator("connect without a password, through a socket, or with this machine's files");
}

Status PrepareMysql(const Resolver& resolver, Connection& connection) {
  const std::map<std::string, std::string>& options = connection.options;
  if (options.contains("password") && !options.at("password").empty() && !options.contains("sslrootcert")) return {};
  return resolver.RequireAdministrator("connect without a password, or with this machine's files");
}

Status PrepareSqlite(const Resolver& resolver, Connection& connection) {
  const ResolvedPath file = TRY(resolver.ResolvePath(connection.options["path"]));
  if (IsUrl(file.path)) return Fail("INVALID_OPTIONS", "SQLite reads only a file on a disk.");
  connection.options["path"] = file.shown;
  return {};
}

Status PrepareAdbc(const Resolver& resolver, Connection& /*connection*/) {
  return resolver.RequireAdministrator("name a driver, which is a program");
}

// The count shows a late insert, whose cursor is below the highest. Without a cursor, an UPDATE goes unseen.
Result<SourceMarks> MarkRows(const PlanContext& context, const Input& input, const SourceMarks& /*known*/) {
  const ReadDatabaseCall call = TRY(BindReadDatabaseCall(context, input.source, CallOf(input.relation)));
  const auto [database, table] = TRY(OpenRemoteTable::Open(context, call));
  SourceMarks marks = {Format("rows {}", TRY(database->Count(table.name)))};
  const std::optional<size_t> slot = FindField(table.ToSchema(), call.cursor);
  if (!slot) return marks;
  const RemoteColumn& cursor = table.columns[*slot];
  const std::optional<RemoteValue> highest = TRY(database->Highest(cursor, table.name));
  if (!highest) return marks;
  marks.insert("highest " + highest->text);
  const size_t date_length = std::string_view("2026-10-24").size();
  if (highest->is_number || highest->text.size() < date_length || highest->text[4] != '-') return marks;
  // A stream does not go past the present or the start of an open transaction. When that limit moves over a row, there
  // is more to load although the highest cursor is the same.
  std::string now = TimestampToText(context.env.clock.NowMicros());
  if (highest->text.find('T') == date_length) now[date_length] = 'T';
  const std::string limit = TRY(RemoteDatabase::Literal({TRY(database->SettledTime()).value_or(now)}));
  const std::string settled = Format("{} WHERE {} <= {}", table.name, database->Quote(cursor.name), limit);
  marks.insert("settled " + TRY(database->Highest(cursor, settled)).value_or(RemoteValue()).text);
  return marks;
}

}  // namespace

const SourceKind& DatabaseKind() {
  static const SourceKind kKind{
      .functions = {"read_database"},
      .scan = ScanDatabase,
      .open_stream = OpenDatabaseStream,
      .mark_contents = MarkRows,
      .connection_types = {
          {"postgresql", "host database user", "port password sslmode sslrootcert sslcert sslkey sslpassword",
           "host port database user sslmode", PreparePostgresql, FindDatabaseTables},
          {"mysql", "host user", "port password database sslmode sslrootcert trustservercertificate",
           "host port database user sslmode", PrepareMysql, FindDatabaseTables},
          {"sqlite", "path", "", "path", PrepareSqlite, FindDatabaseTables},
          {"adbc", "driver", std::nullopt, "driver entrypoint", PrepareAdbc, FindDatabaseTables}}};
  return kKind;
}

}  // namespace lakeload
