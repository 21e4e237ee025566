#include "sources/database/postgresql_session.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>

#include "base/text.h"
#include "sources/database/postgresql_copy.h"

namespace lakeload {

namespace {

constexpr int kStepMillis = 100;

}  // namespace

Result<std::shared_ptr<PostgresqlSession>> PostgresqlSession::Open(const DriverSettings& settings,
                                                                   const Monitor& monitor, bool replicates) {
  const auto uri = settings.database_options.find("uri");
  if (uri == settings.database_options.end())
    return Fail("INVALID_OPTIONS", "{} needs the option uri.", settings.shown);
  const std::array<const char*, 4> keys = {"dbname", "client_encoding", "replication"};
  const std::array<const char*, 4> values = {uri->second.c_str(), "UTF8", replicates ? "database" : nullptr};
  auto session = std::make_shared<PostgresqlSession>(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1),
                                                     settings, monitor);
  if (PQstatus(session->connection_.get()) != CONNECTION_OK) return session->Explain();
  // Otherwise libpq prints the server's notices.
  PQsetNoticeProcessor(session->connection_.get(), [](void*, const char*) {}, nullptr);
  return session;
}

PostgresqlSession::PostgresqlSession(pg_conn* connection, DriverSettings settings, const Monitor& monitor)
    : connection_(connection, PQfinish),
      settings_(std::move(settings)),
      monitor_(monitor),
      message_(nullptr, PQfreemem) {}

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

Result<DatabaseClient::Answer> PostgresqlSession::Query(const std::string& sql) {
  // Small enough to stay in the cache.
  constexpr size_t kBatchBytes = 256 << 10;
  std::vector<uint32_t> types;
  for (const TextRow& column : TRY(DescribeQuery(sql))) types.push_back(std::stoul(column[1]));
  const auto decoder = std::make_shared<PgCopyDecoder>(TRY(PgCopyDecoder::For(types)));
  TRY(Execute(Format("COPY ({}\n) TO STDOUT (FORMAT binary)", sql)));
  return Answer{decoder->schema(),
                StreamFrom([self = shared_from_this(), decoder, has_ended = false] mutable -> Result<BatchPtr> {
                  while (!has_ended && decoder->size() < kBatchBytes) {
                    const std::optional<std::string_view> message = TRY(self->TakeMessage());
                    has_ended = !message;
                    if (message == "") TRY(self->AwaitInput(kStepMillis));
                    if (message) decoder->Add(*message);
                  }
                  return decoder->size() == 0 ? nullptr : decoder->TakeBatch();
                })};
}

Status PostgresqlSession::Execute(const std::string& sql) {
  return AwaitAnswer(PQsendQuery(connection_.get(), sql.c_str())).transform([](const Reply&) {});
}

Result<std::vector<TextRow>> PostgresqlSession::Run(const std::string& sql) {
  const Reply answer = TRY(AwaitAnswer(PQsendQuery(connection_.get(), sql.c_str())));
  std::vector<TextRow> rows(PQntuples(answer.get()));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < PQnfields(answer.get()); ++column)
      rows[row].emplace_back(PQgetvalue(answer.get(), row, column));
  }
  return rows;
}

Result<std::vector<TextRow>> PostgresqlSession::DescribeQuery(const std::string& sql) {
  TRY(AwaitAnswer(PQsendPrepare(connection_.get(), "", sql.c_str(), 0, nullptr)));
  const Reply answer = TRY(AwaitAnswer(PQsendDescribePrepared(connection_.get(), "")));
  std::vector<TextRow> columns(PQnfields(answer.get()));
  for (int i = 0; i < std::ssize(columns); ++i)
    columns[i] = {PQfname(answer.get(), i), std::to_string(PQftype(answer.get(), i)),
                  std::to_string(PQfmod(answer.get(), i))};
  return columns;
}

Result<std::optional<std::string_view>> PostgresqlSession::TakeMessage() {
  char* bytes = nullptr;
  const int size = PQgetCopyData(connection_.get(), &bytes, /*async=*/1);
  message_.reset(bytes);
  if (size >= 0) return std::string_view(bytes, size);
  if (size < -1) return Explain();
  TRY(AwaitAnswer(1));
  return std::nullopt;
}

Result<std::optional<std::string_view>> PostgresqlSession::ReadStream(int wait_millis) {
  while (true) {
    const std::optional<std::string_view> message = TRY(TakeMessage());
    if (!message) return Fail(kDatabaseUnreachable, "{}: the server has ended the stream of changes.", settings_.shown);
    if (!message->empty()) return message;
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

Result<PostgresqlSession::Reply> PostgresqlSession::AwaitAnswer(int is_sent) {
  if (is_sent == 0) return Explain();
  Reply last(nullptr, PQclear);
  while (true) {
    while (PQisBusy(connection_.get()) != 0) TRY(AwaitInput(kStepMillis));
    PGresult* next = PQgetResult(connection_.get());
    if (next == nullptr) break;
    if (last && PQresultStatus(last.get()) == PGRES_FATAL_ERROR) {
      PQclear(next);
      continue;
    }
    last.reset(next);
    if (PQresultStatus(next) == PGRES_COPY_BOTH || PQresultStatus(next) == PGRES_COPY_OUT) break;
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
  for (const unsigned char code : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    if (!field(code).empty()) message += (message.ends_with('.') ? " " : ". ") + field(code);
  }
  // The class 57P is that of a server that shuts down.
  const bool is_gone = PQstatus(connection_.get()) != CONNECTION_OK || error_code_.starts_with("57P");
  return Fail(is_gone ? kDatabaseUnreachable : kDatabaseQueryFailed, "{}: {}", settings_.shown,
              settings_.Redacted(std::move(message)));
}

}  // namespace lakeload
