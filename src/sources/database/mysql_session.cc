#include "sources/database/mysql_session.h"

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <dlfcn.h>
#include <mariadb/mysql.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

// It needs mysql.h.
#include <mariadb/mariadb_rpl.h>

#include <mutex>

#include "base/text.h"
#include "types/text/quantity_text.h"
#include "cloud/trust_store.h"

namespace lakeload {
namespace {

using Rows = std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)>;

constexpr unsigned kBinaryCharset = 63;
// The client's own errors, such as a lost connection, and the server's for its shutdown.
constexpr unsigned kFirstClientError = 2000;
constexpr unsigned kLastClientError = 2999;
constexpr unsigned kShutdownError = 1053;

// The library would look for this in the folder that it was built for.
void RegisterSignIn(MYSQL* handle) {
  if (void* library = dlopen("ll_caching_sha2_password.so", RTLD_NOW | RTLD_LOCAL))
    mysql_client_register_plugin(
        handle, static_cast<st_mysql_client_plugin*>(dlsym(library, "_mysql_client_plugin_declaration_")));
}

MYSQL* NewHandle() {
  static std::once_flag started;
  std::call_once(started, [] {
    MYSQL* first = mysql_init(nullptr);
    RegisterSignIn(first);
    mysql_close(first);
  });
  return mysql_init(nullptr);
}

// Numbers and times have the binary character set too.
bool HoldsBytes(const MYSQL_FIELD& field) {
  return field.charsetnr == kBinaryCharset && field.type != MYSQL_TYPE_JSON && field.type != MYSQL_TYPE_NEWDECIMAL &&
         field.type >= MYSQL_TYPE_VARCHAR;
}

Result<BatchPtr> NextBatch(MYSQL_RES* rows, const std::shared_ptr<arrow::Schema>& schema) {
  // Small enough to stay in the cache.
  constexpr size_t kBatchBytes = 256 << 10;
  std::vector<arrow::BinaryBuilder> builders(schema->num_fields());
  int64_t count = 0;
  for (size_t bytes = 0; bytes < kBatchBytes; ++count) {
    MYSQL_ROW row = mysql_fetch_row(rows);
    if (row == nullptr) break;
    const unsigned long* sizes = mysql_fetch_lengths(rows);
    for (size_t i = 0; i < builders.size(); bytes += sizes[i++] + 1)
      TRY(FromArrow(row[i] == nullptr ? builders[i].AppendNull() : builders[i].Append({row[i], sizes[i]})));
  }
  if (count == 0) return nullptr;
  std::vector<std::shared_ptr<arrow::ArrayData>> columns(builders.size());
  for (size_t i = 0; i < builders.size(); ++i) {
    TRY(FromArrow(builders[i].FinishInternal(&columns[i])));
    columns[i]->type = schema->field(static_cast<int>(i))->type();
  }
  return arrow::RecordBatch::Make(schema, count, std::move(columns));
}

}  // namespace

Result<std::shared_ptr<MysqlSession>> MysqlSession::Open(const Connection& connection, const Monitor& monitor) {
  auto session = std::make_shared<MysqlSession>("The connection " + QuoteName(connection.name), monitor);
  TRY(session->Connect(connection));
  // The server must wait while Lakeload commits, and no mode of its own may change what a query means.
  TRY(session->Execute(
      "SET time_zone = '+00:00', sql_mode = 'NO_BACKSLASH_ESCAPES', net_write_timeout = 86400, wait_timeout = 86400"));
  return session;
}

MysqlSession::MysqlSession(std::string shown, const Monitor& monitor)
    : shown_(std::move(shown)), monitor_(monitor), handle_(NewHandle(), mysql_close) {}

Status MysqlSession::Connect(const Connection& connection) {
  const auto option = [&](const char* key, const char* otherwise = "") {
    return connection.options.contains(key) ? connection.options.at(key) : otherwise;
  };
  const std::string trusts = ToLower(option("trustservercertificate"));
  const std::string mode = option("sslmode", trusts.empty() ? "prefer" : (trusts == "true" ? "require" : "verify-full"));
  if (mode != "disable" && mode != "prefer" && mode != "require" && mode != "verify-full")
    return Fail("INVALID_OPTIONS", "{}: sslmode is disable, prefer, require or verify-full.", shown_);
  const std::optional<int64_t> port = ParseCount(option("port", "3306"));
  if (!port || *port > UINT16_MAX) return Fail("INVALID_OPTIONS", "{}: the port is no number up to 65535.", shown_);

  MYSQL* handle = handle_.get();
  const unsigned seconds = 5;
  const unsigned protocol = MYSQL_PROTOCOL_TCP;
  // With this, a server could ask for any of this machine's files.
  const unsigned sends_files = 0;
  const size_t most_packet_bytes = size_t{1} << 30;
  const auto encrypts = static_cast<my_bool>(mode != "disable");
  const auto verifies = static_cast<my_bool>(mode == "verify-full");
  mysql_optionsv(handle, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
  mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &sends_files);
  mysql_optionsv(handle, MYSQL_OPT_MAX_ALLOWED_PACKET, &most_packet_bytes);
  mysql_optionsv(handle, MYSQL_OPT_SSL_ENFORCE, &encrypts);
  mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
  mysql_optionsv(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_optionsv(handle, MARIADB_OPT_RESTRICTED_AUTH, "caching_sha2_password,mysql_native_password");
  if (verifies != 0) mysql_optionsv(handle, MYSQL_OPT_SSL_CA, option("sslrootcert", TrustStore().c_str()).c_str());
  const std::string database = option("database");
  if (mysql_real_connect(handle, option("host").c_str(), option("user").c_str(), option("password").c_str(),
                         database.empty() ? nullptr : database.c_str(), *port, nullptr, 0) == nullptr)
    return Fail(kDatabaseUnreachable, "{}: {}", shown_, mysql_error(handle));
  if (mode == "require" && mysql_get_ssl_cipher(handle) == nullptr)
    return Fail(kDatabaseUnreachable, "{}: the server offers no TLS, which sslmode requires.", shown_);
  // A server that is gone then shows within about 30 seconds.
  for (const auto& [setting, value] : {std::pair(TCP_KEEPIDLE, 10), {TCP_KEEPINTVL, 5}, {TCP_KEEPCNT, 4}})
    setsockopt(mysql_get_socket(handle), IPPROTO_TCP, setting, &value, sizeof value);
  watcher_ = WatchForCancellation(monitor_, [handle] { mariadb_cancel(handle); });
  return {};
}

int MysqlSession::version() const { return static_cast<int>(mysql_get_server_version(handle_.get())); }
unsigned MysqlSession::error_number() const { return mysql_errno(handle_.get()); }

std::string MysqlSession::Literal(std::string_view text) { return "'" + ReplaceAll(text, "'", "''") + "'"; }
std::string MysqlSession::Quote(std::string_view name) { return "`" + ReplaceAll(name, "`", "``") + "`"; }

Status MysqlSession::Execute(const std::string& sql) {
  TRY(monitor_.CheckCancelled());
  if (mysql_real_query(handle_.get(), sql.data(), sql.size()) != 0) return Explain();
  return {};
}

Result<DatabaseClient::Answer> MysqlSession::Query(const std::string& sql) {
  TRY(Execute(sql));
  // To free an answer reads the rest of it. So one that is left early ends the session first.
  const std::shared_ptr<MYSQL_RES> rows(mysql_use_result(handle_.get()), [self = shared_from_this()](MYSQL_RES* rest) {
    if (rest != nullptr && mysql_eof(rest) == 0) mariadb_cancel(self->handle_.get());
    mysql_free_result(rest);
  });
  if (!rows) return Explain();
  arrow::FieldVector fields;
  while (const MYSQL_FIELD* field = mysql_fetch_field(rows.get()))
    fields.push_back(arrow::field(field->name, HoldsBytes(*field) ? arrow::binary() : arrow::utf8()));
  const std::shared_ptr<arrow::Schema> schema = arrow::schema(std::move(fields));
  return Answer{schema, StreamFrom([this, rows, schema] -> Result<BatchPtr> {
                  if (mysql_eof(rows.get()) != 0) return nullptr;
                  BatchPtr batch = TRY(NextBatch(rows.get(), schema));
                  if (error_number() != 0) return Explain();
                  return batch;
                })};
}

Result<std::vector<TextRow>> MysqlSession::Run(const std::string& sql) {
  TRY(Execute(sql));
  const Rows answer(mysql_store_result(handle_.get()), mysql_free_result);
  if (error_number() != 0) return Explain();
  std::vector<TextRow> rows;
  while (MYSQL_ROW row = answer ? mysql_fetch_row(answer.get()) : nullptr) {
    const unsigned long* sizes = mysql_fetch_lengths(answer.get());
    TextRow& texts = rows.emplace_back();
    for (unsigned i = 0; i < mysql_num_fields(answer.get()); ++i) texts.emplace_back(row[i] != nullptr ? row[i] : "", sizes[i]);
  }
  return rows;
}

Result<std::vector<MysqlSession::Column>> MysqlSession::DescribeQuery(const std::string& sql) {
  const std::unique_ptr<MYSQL_STMT, my_bool (*)(MYSQL_STMT*)> statement(mysql_stmt_init(handle_.get()),
                                                                        mysql_stmt_close);
  if (mysql_stmt_prepare(statement.get(), sql.data(), sql.size()) != 0) return Explain(mysql_stmt_error(statement.get()));
  const Rows answer(mysql_stmt_result_metadata(statement.get()), mysql_free_result);
  std::vector<Column> columns;
  while (const MYSQL_FIELD* field = answer ? mysql_fetch_field(answer.get()) : nullptr) {
    columns.push_back({field->name, field->type, static_cast<int>(field->length), static_cast<int>(field->decimals),
                       (field->flags & UNSIGNED_FLAG) != 0, HoldsBytes(*field)});
  }
  return columns;
}

Status MysqlSession::OpenBinlog(const std::string& file, uint64_t offset) {
  // This tells the server that events may have checksums. Its name changed in 8.0.26.
  TRY(Execute("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE'"));
  const std::unique_ptr<MARIADB_RPL, void (*)(MARIADB_RPL*)> request(mariadb_rpl_init(handle_.get()),
                                                                     mariadb_rpl_close);
  mariadb_rpl_optionsv(request.get(), MARIADB_RPL_FILENAME, file.c_str(), file.size());
  mariadb_rpl_optionsv(request.get(), MARIADB_RPL_START, static_cast<unsigned long>(offset));
  // With no id of a replica's, it can displace none.
  mariadb_rpl_optionsv(request.get(), MARIADB_RPL_SERVER_ID, 0U);
  mariadb_rpl_optionsv(request.get(), MARIADB_RPL_FLAGS, unsigned{MARIADB_RPL_BINLOG_DUMP_NON_BLOCK});
  if (mariadb_rpl_open(request.get()) != 0) return Explain();
  return {};
}

Result<std::optional<std::string_view>> MysqlSession::ReadEvent() {
  const unsigned long size = mysql_net_read_packet(handle_.get());
  if (size == packet_error) return Explain();
  const std::string_view packet(reinterpret_cast<const char*>(handle_->net.read_pos), size);
  if (!packet.starts_with('\0')) return std::nullopt;
  return packet.substr(1);
}

Failure MysqlSession::Explain(const char* message) const {
  TRY(monitor_.CheckCancelled());
  const unsigned number = error_number();
  const bool is_gone = (number >= kFirstClientError && number <= kLastClientError) || number == kShutdownError;
  return Fail(is_gone ? kDatabaseUnreachable : kDatabaseQueryFailed, "{}: {}", shown_,
              message != nullptr ? message : mysql_error(handle_.get()));
}

}  // namespace lakeload
