#include "sources/database/postgresql_session.h"

#include <libpq-fe.h>
#include <poll.h>

#include "base/text.h"

namespace lakeload {

Result<std::unique_ptr<PostgresqlSession>> PostgresqlSession::Open(const DriverSettings& settings,
                                                                   const Monitor& monitor, bool replicates) {
  const std::string target = settings.database_options.at("uri") + (replicates ? " replication=database" : "");
  auto session = std::make_unique<PostgresqlSession>(PQconnectdb(target.c_str()), settings.shown, monitor);
  if (PQstatus(session->connection_.get()) != CONNECTION_OK) return session->Explain();
  // Otherwise libpq prints the server's notices.
  PQsetNoticeProcessor(session->connection_.get(), [](void*, const char*) {}, nullptr);
  // With the last two, the server notices within 30 seconds that this machine is gone, and frees what it held.
  TRY(session->Run(
      "SET standard_conforming_strings = on; SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex; "
      "SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0; "
      "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2"));
  constexpr int kFirstWithIdleTimeout = 140000;
  if (session->version() >= kFirstWithIdleTimeout) TRY(session->Run("SET idle_session_timeout = 0"));
  return session;
}

PostgresqlSession::PostgresqlSession(pg_conn* connection, std::string shown, const Monitor& monitor)
    : connection_(connection, PQfinish), shown_(std::move(shown)), monitor_(monitor), message_(nullptr, PQfreemem) {}

PostgresqlSession::~PostgresqlSession() {
  // A statement that waits, as for a lock, would not notice that its session has ended.
  if (monitor_.cancelled && PQtransactionStatus(connection_.get()) == PQTRANS_ACTIVE) {
    const std::unique_ptr<PGcancelConn, void (*)(PGcancelConn*)> cancel(PQcancelCreate(connection_.get()),
                                                                        PQcancelFinish);
    PQcancelBlocking(cancel.get());
  }
}

int PostgresqlSession::version() const { return PQserverVersion(connection_.get()); }

std::string PostgresqlSession::Literal(std::string_view text) { return "'" + ReplaceAll(text, "'", "''") + "'"; }
std::string PostgresqlSession::Quote(std::string_view name) { return '"' + ReplaceAll(name, "\"", "\"\"") + '"'; }

Result<std::vector<TextRow>> PostgresqlSession::Run(const std::string& sql) {
  const Answer answer = TRY(AwaitAnswer(PQsendQuery(connection_.get(), sql.c_str())));
  std::vector<TextRow> rows(PQntuples(answer.get()));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < PQnfields(answer.get()); ++column)
      rows[row].emplace_back(PQgetvalue(answer.get(), row, column));
  }
  return rows;
}

Result<std::vector<TextRow>> PostgresqlSession::DescribeQuery(const std::string& sql) {
  TRY(AwaitAnswer(PQsendPrepare(connection_.get(), "", sql.c_str(), 0, nullptr)));
  const Answer answer = TRY(AwaitAnswer(PQsendDescribePrepared(connection_.get(), "")));
  std::vector<TextRow> columns(PQnfields(answer.get()));
  for (int i = 0; i < std::ssize(columns); ++i)
    columns[i] = {PQfname(answer.get(), i), std::to_string(PQftype(answer.get(), i)),
                  std::to_string(PQfmod(answer.get(), i))};
  return columns;
}

Result<std::optional<std::string_view>> PostgresqlSession::ReadStream(int wait_millis) {
  while (true) {
    char* bytes = nullptr;
    const int size = PQgetCopyData(connection_.get(), &bytes, /*async=*/1);
    message_.reset(bytes);
    if (size > 0) return std::string_view(bytes, size);
    if (size < 0) {
      TRY(AwaitAnswer(1));
      return Fail(kDatabaseUnreachable, "{}: the server has ended the stream of changes.", shown_);
    }
    if (!TRY(AwaitInput(wait_millis))) return std::nullopt;
  }
}

Status PostgresqlSession::WriteStream(std::string_view message) {
  if (PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())) != 1 ||
      PQflush(connection_.get()) != 0)
    return Explain();
  return {};
}

Result<bool> PostgresqlSession::AwaitInput(int wait_millis) {
  TRY(monitor_.CheckCancelled());
  pollfd socket{PQsocket(connection_.get()), POLLIN, 0};
  if (socket.fd >= 0 && poll(&socket, 1, wait_millis) <= 0) return false;
  if (PQconsumeInput(connection_.get()) == 0) return Explain();
  return true;
}

Result<PostgresqlSession::Answer> PostgresqlSession::AwaitAnswer(int is_sent) {
  constexpr int kStepMillis = 100;
  if (is_sent == 0) return Explain();
  Answer last(nullptr, PQclear);
  while (true) {
    while (PQisBusy(connection_.get()) != 0) TRY(AwaitInput(kStepMillis));
    PGresult* next = PQgetResult(connection_.get());
    if (next == nullptr) break;
    if (last && PQresultStatus(last.get()) == PGRES_FATAL_ERROR) {
      PQclear(next);
      continue;
    }
    last.reset(next);
    if (PQresultStatus(next) == PGRES_COPY_BOTH) break;
  }
  if (last && PQresultStatus(last.get()) == PGRES_FATAL_ERROR) return Explain(last.get());
  return last;
}

Failure PostgresqlSession::Explain(const pg_result* answer) {
  const auto field = [&](int code) -> std::string {
    const char* text = answer != nullptr ? PQresultErrorField(answer, code) : nullptr;
    return text != nullptr ? text : "";
  };
  error_code_ = field(PG_DIAG_SQLSTATE);
  std::string message = field(PG_DIAG_MESSAGE_PRIMARY);
  if (message.empty()) message = Trim(PQerrorMessage(connection_.get()));
  for (const int code : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    if (!field(code).empty()) message += (message.ends_with('.') ? " " : ". ") + field(code);
  }
  // The class 57P is that of a server that shuts down.
  const bool is_gone = PQstatus(connection_.get()) != CONNECTION_OK || error_code_.starts_with("57P");
  return Fail(is_gone ? kDatabaseUnreachable : kDatabaseQueryFailed, "{}: {}", shown_, message);
}

}  // namespace lakeload
