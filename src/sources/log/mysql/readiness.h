#pragma once

#include <map>
#include <span>
#include <string>

#include "sources/database/mysql_session.h"

// Each check fails with what to change.

namespace lakeload::binlog {

/// The server's variables that matter to the log, by name. One that it lacks is empty.
using Settings = std::map<std::string, std::string>;

Result<Settings> CheckSettings(MysqlSession& session);
/// For a session that was denied the log, or its end.
Failure LacksPrivileges(MysqlSession& session);

/// What SHOW BINARY LOG STATUS gives.
struct LogStatus {
  std::string file;
  uint64_t position = 0;
  /// Databases, with commas between.
  std::string only_logged;
  std::string not_logged;

  static Result<LogStatus> Read(MysqlSession& session);
};

/// That the table's changes are logged, and that it has snapshots.
Status CheckTable(MysqlSession& session, const LogStatus& status, std::span<const std::string> name);

}  // namespace lakeload::binlog
