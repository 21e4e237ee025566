#include "catalog/sqlite_file.h"

#include <sqlite3.h>

namespace lakeload {
namespace {

constexpr int kLockWaitMillis = 60'000;

Value ColumnValue(sqlite3_stmt* statement, int column) {
  if (sqlite3_column_type(statement, column) == SQLITE_INTEGER) {
    return static_cast<int64_t>(sqlite3_column_int64(statement, column));
  }
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return std::string_view(bytes, static_cast<size_t>(sqlite3_column_bytes(statement, column)));
}

}  // namespace

Result<std::unique_ptr<SqliteFile>> SqliteFile::Open(const std::string& path) {
  auto database = std::make_unique<SqliteFile>(path);
  if (sqlite3_open(path.c_str(), &database->connection_) != SQLITE_OK) return database->LastFailure();
  sqlite3_busy_timeout(database->connection_, kLockWaitMillis);
  // The default journal needs no shared memory, so it also works on a network drive. With it, only EXTRA makes a
  // commit survive a power loss.
  TRY(database->Run("PRAGMA synchronous = EXTRA"));
  return database;
}

SqliteFile::~SqliteFile() { sqlite3_close(connection_); }

Result<std::vector<Row>> SqliteFile::Run(std::string_view sql, const std::vector<std::string>& arguments) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_, &sql.front(), static_cast<int>(sql.size()), &statement, nullptr) != SQLITE_OK) {
    return LastFailure();
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int index = 0;
  for (const std::string& text : arguments) {
    if (sqlite3_bind_text64(statement, ++index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8) != SQLITE_OK) {
      return LastFailure();
    }
  }
  std::vector<Row> rows;
  for (int state = sqlite3_step(statement); state != SQLITE_DONE; state = sqlite3_step(statement)) {
    if (state != SQLITE_ROW) return LastFailure();
    Row& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column)
      row.push_back(ColumnValue(statement, column));
  }
  return rows;
}

Status SqliteFile::Transact(const std::function<Status()>& body) {
  TRY(Run("BEGIN IMMEDIATE"));
  // Does nothing after a commit.
  const auto roll_back = [](sqlite3* connection) { sqlite3_exec(connection, "ROLLBACK", nullptr, nullptr, nullptr); };
  const std::unique_ptr<sqlite3, decltype(roll_back)> guard(connection_, roll_back);
  TRY(body());
  TRY(Run("COMMIT"));
  return {};
}

Failure SqliteFile::LastFailure() const {
  const int code = sqlite3_errcode(connection_);
  const std::string what = Format("Cannot use the catalog {}: {}.", path_, sqlite3_errmsg(connection_));
  if (code == SQLITE_FULL) return Fail("DISK_FULL", "{} Free some space and run the statement again.", what);
  if (code == SQLITE_BUSY) return Fail("CATALOG_BUSY", "{} Another process has held it for a minute; try again.", what);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    return Fail({"CATALOG_CORRUPT", ErrorKind::kCorruptFile},
                "{} Restore it from a backup. The tables' folders are complete without it.", what);
  }
  return Fail("IO_ERROR", "{}", what);
}

}  // namespace lakeload
