#include "catalog/secrets.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "catalog/sqlite_file.h"
#include "storage/path.h"

namespace lakeload {
namespace {

Result<std::unique_ptr<SqliteFile>> OpenSecrets(const std::string& warehouse) {
  // SQLite gives its journal the file's permissions, and reports a file that cannot be opened. Closing a descriptor
  // of one that exists would drop the locks of this process's other sessions.
  const std::string path = JoinPath(warehouse, "secrets.sqlite");
  if (const int created = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600); created >= 0) close(created);
  std::unique_ptr<SqliteFile> database = TRY(SqliteFile::Open(path));
  TRY(database->Run("PRAGMA secure_delete = ON"));
  TRY(database->Run(
      "CREATE TABLE IF NOT EXISTS keys_v1 (id TEXT PRIMARY KEY, aws_access_key TEXT, aws_secret_key TEXT, "
      "aws_session_token TEXT, azure_sas_token TEXT, gcp_key TEXT) STRICT"));
  TRY(database->Run(
      "CREATE TABLE IF NOT EXISTS connections_v1 (id TEXT PRIMARY KEY, type TEXT, is_trusted INTEGER, options TEXT) "
      "STRICT"));
  TRY(database->Run(
      "CREATE TABLE IF NOT EXISTS scopes_v1 (id TEXT, key TEXT, value TEXT, PRIMARY KEY (id, key)) STRICT"));
  return database;
}

}  // namespace

Status StoreSecret(const std::string& warehouse, const std::string& id, const CloudAccess& keys) {
  TRY(TRY(OpenSecrets(warehouse))
          ->Run("INSERT OR REPLACE INTO keys_v1 VALUES (?, ?, ?, ?, ?, ?)",
                {id, keys.aws_access_key, keys.aws_secret_key, keys.aws_session_token, keys.azure_sas_token,
                 keys.gcp_key}));
  return {};
}

Result<CloudAccess> ReadSecret(const std::string& warehouse, const std::string& id) {
  const std::vector<Row> rows = TRY(TRY(OpenSecrets(warehouse))->Run("SELECT * FROM keys_v1 WHERE id = ?", {id}));
  if (rows.empty()) {
    return Fail("STORAGE_CREDENTIAL_DOES_NOT_EXIST",
                "secrets.sqlite in the warehouse lacks a credential's keys. Give them with ALTER STORAGE CREDENTIAL.");
  }
  const Row& row = rows[0];
  return CloudAccess{row[1].text(), row[2].text(), row[3].text(), row[4].text(), row[5].text()};
}

Status StoreConnection(const std::string& warehouse, const std::string& id, const Connection& connection) {
  std::vector<std::string> pairs;
  pairs.reserve(connection.options.size());
  for (const auto& [key, value] : connection.options)
    pairs.push_back(PercentEncode(key, "._") + "=" + PercentEncode(value, "._"));
  TRY(TRY(OpenSecrets(warehouse))
          ->Run("INSERT OR REPLACE INTO connections_v1 VALUES (?, ?, ?, ?)",
                {id, connection.type, connection.is_trusted ? "1" : "0", Join(pairs, "&")}));
  return {};
}

Result<Connection> ReadConnection(const std::string& warehouse, const CatalogObject& object) {
  const std::vector<Row> rows =
      TRY(TRY(OpenSecrets(warehouse))->Run("SELECT * FROM connections_v1 WHERE id = ?", {object.credential}));
  if (rows.empty()) {
    return Fail("CONNECTION_NOT_FOUND", "secrets.sqlite in the warehouse lacks the connection {}. Drop and create it.",
                SpellName(object.name));
  }
  Connection connection{object.name[0], rows[0][1].text(), {}, rows[0][2].integer() != 0};
  for (const std::string_view pair : Split(rows[0][3].text(), '&')) {
    if (const size_t equals = pair.find('='); equals != std::string_view::npos)
      connection.options.emplace(PercentDecode(pair.substr(0, equals)), PercentDecode(pair.substr(equals + 1)));
  }
  return connection;
}

Status ChangeScopeValues(const std::string& warehouse, const std::string& id,
                         const std::map<std::string, std::optional<std::string>>& changes) {
  const std::unique_ptr<SqliteFile> database = TRY(OpenSecrets(warehouse));
  return database->Transact([&]() -> Status {
    for (const auto& [key, value] : changes) {
      TRY(value ? database->Run("INSERT OR REPLACE INTO scopes_v1 VALUES (?, ?, ?)",
                                {id, key, PercentEncode(*value, "._")})
                : database->Run("DELETE FROM scopes_v1 WHERE id = ? AND key = ?", {id, key}));
    }
    return {};
  });
}

Result<std::map<std::string, std::string>> ReadScopeValues(const std::string& warehouse, const std::string& id) {
  std::map<std::string, std::string> values;
  for (const Row& row : TRY(TRY(OpenSecrets(warehouse))->Run("SELECT key, value FROM scopes_v1 WHERE id = ?", {id})))
    values.emplace(row[0].text(), PercentDecode(row[1].text()));
  return values;
}

Status DeleteSecret(const std::string& warehouse, const std::string& id) {
  const std::unique_ptr<SqliteFile> database = TRY(OpenSecrets(warehouse));
  TRY(database->Run("DELETE FROM keys_v1 WHERE id = ?", {id}));
  TRY(database->Run("DELETE FROM connections_v1 WHERE id = ?", {id}));
  TRY(database->Run("DELETE FROM scopes_v1 WHERE id = ?", {id}));
  return {};
}

}  // namespace lakeload
