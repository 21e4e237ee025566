#include "sources/database/database_stream.h"
#include "sources/database/read_database.h"
#include "sources/registry.h"
#include "storage/path.h"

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

Status PrepareSqlite(const Resolver& resolver, Connection& connection) {
  const ResolvedPath file = TRY(resolver.ResolvePath(connection.options["path"]));
  if (IsUrl(file.path)) return Fail("INVALID_OPTIONS", "SQLite reads only a file on a disk.");
  connection.options["path"] = file.shown;
  return {};
}

Status PrepareAdbc(const Resolver& resolver, Connection& /*connection*/) {
  return resolver.RequireAdministrator("name a driver, which is a program");
}

}  // namespace

const SourceKind& DatabaseKind() {
  static const SourceKind kKind{
      .functions = {"read_database"},
      .scan = ScanDatabase,
      .open_stream = OpenDatabaseStream,
      .connection_types = {
          {"postgresql", "host database user", "port password sslmode sslrootcert sslcert sslkey sslpassword",
           "host port database user sslmode", PreparePostgresql},
          {"sqlite", "path", "", "path", PrepareSqlite},
          {"adbc", "driver", std::nullopt, "driver entrypoint", PrepareAdbc}}};
  return kKind;
}

}  // namespace lakeload
