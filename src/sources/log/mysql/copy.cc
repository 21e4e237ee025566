#include "sources/log/mysql/copy.h"

#include <bit>

#include "sources/database/mysql.h"
#include "types/text/quantity_text.h"

namespace lakeload::binlog {
namespace {

using SessionPtr = std::shared_ptr<MysqlSession>;

// Each waits for a second.
constexpr unsigned kAttempts = 60;

constexpr unsigned kWaitedTooLong = 1205;
constexpr unsigned kDeadlock = 1213;
constexpr unsigned kReadOnly = 1290;
constexpr unsigned kRedefined = 1412;

// Returns false if another attempt may do better.
Result<bool> Attempt(MysqlSession& session, const std::string& sql, const LogTable& table) {
  const Result<std::vector<TextRow>> done = session.Run(sql);
  if (done) return true;
  const unsigned error = session.error_number();
  if (error == kWaitedTooLong || error == kDeadlock || error == kReadOnly || error == kRedefined) return false;
  if (!session.was_denied()) return Failure(done.error());
  return Fail(kLogNotReady, "To copy {} takes a short lock. Run GRANT SELECT, LOCK TABLES ON {}.* TO {}.",
              table.remote.name, MysqlSession::Quote(table.name[0]), TRY(session.Account()));
}

// Writers go ahead of a lock for reading. So it holds none up while it waits, but those that overlap can keep it
// waiting for ever. A lock for writing takes its turn, and keeps our own sessions out too.
Result<std::optional<TableCopy>> TryCopy(const PlanContext& context, const CopySource& source, const LogTable& table,
                                         MysqlSession& locker, std::span<const SessionPtr> readers, bool is_exclusive) {
  const std::string& name = table.remote.name;
  if (!TRY(Attempt(locker, Format("LOCK TABLES {} {}", name, is_exclusive ? "WRITE" : "READ"), table)))
    return std::nullopt;
  TableCopy copy;
  for (const SessionPtr& reader : readers) copy.sessions.push_back(TRY(OpenMysql(reader, context.session.zone)));
  copy.position = TRY(source.end());
  copy.micros = ParseCount(TRY(locker.Value("CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED)"))).value_or(0);
  if (is_exclusive) TRY(locker.Execute("UNLOCK TABLES"));
  // A transaction keeps DDL away from a table that it has read.
  bool is_held = true;
  for (const SessionPtr& reader : readers)
    is_held = is_held && TRY(Attempt(*reader, Format("SELECT 1 FROM {} LIMIT 1", name), table));
  TRY(locker.Execute("UNLOCK TABLES"));
  if (is_held) return copy;
  for (const SessionPtr& reader : readers) TRY(reader->Execute("ROLLBACK"));
  return std::nullopt;
}

}  // namespace

Result<TableCopy> OpenCopy(const PlanContext& context, const CopySource& source, const LogTable& table,
                           size_t sessions) {
  const auto connect = [&] -> Result<SessionPtr> {
    SessionPtr session = TRY(source.connect());
    TRY(session->Execute("SET lock_wait_timeout = 1, information_schema_stats_expiry = 0"));
    return session;
  };
  const SessionPtr locker = TRY(connect());
  const std::string estimate = TRY(
      locker->Value(Format("(SELECT table_rows FROM information_schema.tables WHERE {})", IsMysqlTable(table.name))));
  std::vector<SessionPtr> readers;
  while (readers.size() < std::max<size_t>(sessions, 1)) readers.push_back(TRY(connect()));
  for (unsigned attempt = 1; attempt <= kAttempts; ++attempt) {
    const bool is_exclusive = attempt % 3 == 0 && std::has_single_bit(attempt / 3);
    std::optional<TableCopy> copy = TRY(TryCopy(context, source, table, *locker, readers, is_exclusive));
    if (!copy) continue;
    copy->estimated_rows = ParseCount(estimate).value_or(0);
    return *std::move(copy);
  }
  return Fail(kLogNotReady,
              "For a minute, {} was never free of transactions that write to it, so its copy could not start. End the "
              "one that is open, or prepared as XA, and try again.",
              table.remote.name);
}

}  // namespace lakeload::binlog
