#include "sources/log/mysql/readiness.h"

#include <algorithm>

#include "base/text.h"
#include "sources/database/mysql.h"
#include "sources/log/change_log.h"
#include "sources/log/mysql/event_stream.h"
#include "types/text/quantity_text.h"

namespace lakeload::binlog {
namespace {

// The versions that have these.
constexpr int kRowMetadata = 80001;
constexpr int kReplicaStatus = 80022;
constexpr int kBinaryLogStatus = 80200;

Result<std::vector<TextRow>> Show(MysqlSession& session, const std::string& what) {
  Result<std::vector<TextRow>> rows = session.Run("SHOW " + what);
  if (!rows && session.was_denied()) return LacksPrivileges(session);
  return rows;
}

}  // namespace

Result<Settings> CheckSettings(MysqlSession& session) {
  Settings settings;
  for (const TextRow& row : TRY(session.Run(
           "SHOW GLOBAL VARIABLES WHERE variable_name IN ('version', 'log_bin', 'binlog_format', 'binlog_row_image', "
           "'binlog_row_metadata', 'binlog_row_value_options', 'log_slave_updates', 'log_replica_updates', "
           "'server_uuid', 'lower_case_table_names', 'innodb_native_foreign_keys')")))
    settings[row[0]] = row[1];
  if (session.version() < kRowMetadata || settings["version"].contains("MariaDB")) {
    return Fail(kLogNotReady,
                "{} leads to version {}, but only the log of MySQL 8 or later can be followed. Use a cursor column.",
                session.shown(), Quoted(settings["version"]));
  }
  std::vector<std::string> steps;
  if (settings["log_bin"] != "ON") steps.emplace_back("start it without skip-log-bin and disable-log-bin");
  const bool logs_replicated = settings["log_slave_updates"] == "ON" || settings["log_replica_updates"] == "ON";
  const char* sources = session.version() < kReplicaStatus ? "SLAVE STATUS" : "REPLICA STATUS";
  if (!logs_replicated && !TRY(Show(session, sources)).empty())
    steps.emplace_back("start it with log_replica_updates = ON");
  for (const auto& [name, needed] : {std::pair("binlog_format", "ROW"),
                                     {"binlog_row_image", "FULL"},
                                     {"binlog_row_metadata", "FULL"},
                                     {"binlog_row_value_options", ""}}) {
    if (settings.contains(name) && settings[name] != needed)
      steps.push_back(Format("run SET PERSIST {} = '{}'", name, needed));
  }
  if (steps.empty()) return settings;
  return Fail(kLogNotReady, "{} leads to a server that does not log all of each change. There, {}.", session.shown(),
              Join(steps, ", and "));
}

Failure LacksPrivileges(MysqlSession& session) {
  return Fail(kLogNotReady,
              "{} may not read the binary log. Run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {}.",
              session.shown(), TRY(session.Account()));
}

Result<LogStatus> LogStatus::Read(MysqlSession& session) {
  const std::vector<TextRow> rows =
      TRY(Show(session, session.version() < kBinaryLogStatus ? "MASTER STATUS" : "BINARY LOG STATUS"));
  if (rows.empty() || rows[0].size() < 4)
    return Fail(kLogNotReady, "{} leads to a server that has stopped its binary log. Restart it.", session.shown());
  const TextRow& row = rows[0];
  return LogStatus{row[0], TRY(PositionIn(row[0], ParseCount(row[1]).value_or(0))), row[2], row[3]};
}

Status CheckTable(MysqlSession& session, const LogStatus& status, std::span<const std::string> name) {
  const auto lists_it = [&](const std::string& list) { return std::ranges::contains(Split(list, ','), name[0]); };
  if (status.only_logged.empty() ? lists_it(status.not_logged) : !lists_it(status.only_logged)) {
    return Fail(kLogNotReady,
                "The server does not log the database {}. Start it without binlog-do-db and binlog-ignore-db.",
                QuoteName(name[0]));
  }
  const std::string engine =
      TRY(session.Value(Format("(SELECT engine FROM information_schema.tables WHERE {})", IsMysqlTable(name))));
  if (engine == "InnoDB") return {};
  const std::string table = MysqlSession::Quote(name[0]) + "." + MysqlSession::Quote(name[1]);
  if (engine.empty())
    return Fail(kLogNotReady, "{} is a view, which the log has no changes of. Use a cursor column.", table);
  return Fail(
      kLogNotReady,
      "{0} is stored by {1}, which has no snapshots. Run ALTER TABLE {0} ENGINE = InnoDB, or use a cursor column.",
      table, engine);
}

}  // namespace lakeload::binlog
