#include "sources/database/mysql_session.h"

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <dlfcn.h>
#include <mariadb/mysql.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/text.h"
#include "cloud/trust_store.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

using Rows = std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)>;

constexpr unsigned kBinaryCharset = 63;
constexpr unsigned kTlsFailed = 2026;

// The client's own errors, and the server's for a shutdown, a killed query or session, and a broken or idle connection.
bool EndsSession(unsigned error) {
  return error / 1000 == 2 || error / 1000 == 5 || (error >= 1158 && error <= 1161) ||
         std::ranges::contains(std::array{1053U, 1317U, 3169U, 4031U}, error);
}

// The library reads more than a name out of other characters: a list of hosts, a plugin, or any of its options.
bool IsHost(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return IsAsciiLetter(c) || IsDigit(c) || std::string_view(".-_:").contains(c);
  });
}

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

// The library gives its callback nothing but a private structure.
thread_local MYSQL* connecting = nullptr;

// Told not to verify, the library would go on where a server offers no TLS, and would then send the password in the
// clear. So it always verifies, and this overrules it.
int AcceptCertificate(void* /*tls*/, unsigned /*checks*/) {
  connecting->net.tls_verify_status = 0;
  return 0;
}

// Numbers and times have the binary character set too.
bool HoldsBytes(const MYSQL_FIELD& field) {
  return field.charsetnr == kBinaryCharset && field.type != MYSQL_TYPE_JSON && field.type != MYSQL_TYPE_NEWDECIMAL &&
         field.type >= MYSQL_TYPE_VARCHAR;
}

MysqlColumn ColumnOf(const MYSQL_FIELD& field) {
  MysqlColumn column{field.name,
                     static_cast<MysqlType>(field.type),
                     static_cast<int>(field.length),
                     static_cast<int>(field.decimals),
                     (field.flags & UNSIGNED_FLAG) != 0,
                     HoldsBytes(field)};
  // The length counts the point and the sign.
  if (column.type == MysqlType::kDecimal)
    column.length =
        std::max({column.length - (column.scale > 0 ? 1 : 0) - (column.is_unsigned ? 0 : 1), column.scale, 1});
  return column;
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
  TRY(session->Configure());
  return session;
}

MysqlSession::MysqlSession(std::string shown, const Monitor& monitor)
    : shown_(std::move(shown)), monitor_(monitor), handle_(NewHandle(), mysql_close) {}

Status MysqlSession::Connect(const Connection& connection) {
  const auto option = [&](const char* key, const char* otherwise = "") {
    return connection.options.contains(key) ? connection.options.at(key) : otherwise;
  };
  const std::string trusts = ToLower(option("trustservercertificate"));
  const std::string mode =
      option("sslmode", trusts.empty() ? "prefer" : (trusts == "true" ? "require" : "verify-full"));
  if (mode != "disable" && mode != "prefer" && mode != "require" && mode != "verify-full")
    return Fail("INVALID_OPTIONS", "{}: sslmode is disable, prefer, require or verify-full.", shown_);
  const std::optional<int64_t> port = ParseCount(option("port", "3306"));
  if (!port || *port > UINT16_MAX) return Fail("INVALID_OPTIONS", "{}: the port is no number up to 65535.", shown_);
  if (!IsHost(option("host"))) return Fail("INVALID_OPTIONS", "{}: the host is one name or address.", shown_);

  MYSQL* handle = handle_.get();
  const unsigned seconds = 5;
  const unsigned protocol = MYSQL_PROTOCOL_TCP;
  // With this, a server could ask for any of this machine's files.
  const unsigned sends_files = 0;
  const size_t most_packet_bytes = size_t{1} << 30;
  const auto encrypts = static_cast<my_bool>(mode != "disable");
  mysql_optionsv(handle, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
  mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &sends_files);
  mysql_optionsv(handle, MYSQL_OPT_MAX_ALLOWED_PACKET, &most_packet_bytes);
  mysql_optionsv(handle, MYSQL_OPT_SSL_ENFORCE, &encrypts);
  mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &encrypts);
  mysql_optionsv(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_optionsv(handle, MARIADB_OPT_RESTRICTED_AUTH, "caching_sha2_password,mysql_native_password");
  if (mode == "verify-full") {
    mysql_optionsv(handle, MYSQL_OPT_SSL_CA, option("sslrootcert", TrustStore().c_str()).c_str());
  } else if (encrypts != 0) {
    // It would otherwise load all of the machine's certificates, which takes longer than to connect.
    mysql_optionsv(handle, MYSQL_OPT_SSL_CAPATH, "/nonexistent");
    connecting = handle;
    mysql_optionsv(handle, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, AcceptCertificate);
  }
  const std::string database = option("database");
  if (mysql_real_connect(handle, option("host").c_str(), option("user").c_str(), option("password").c_str(),
                         database.empty() ? nullptr : database.c_str(), *port, nullptr, 0) == nullptr) {
    if (mode != "prefer" || error_number() != kTlsFailed)
      return Fail(kDatabaseUnreachable, "{}: {}", shown_, mysql_error(handle));
    Connection plain = connection;
    plain.options["sslmode"] = "disable";
    handle_.reset(NewHandle());
    return Connect(plain);
  }
  // A server that is gone then shows within about 30 seconds.
  for (const auto& [setting, value] : {std::pair(TCP_KEEPIDLE, 10), {TCP_KEEPINTVL, 5}, {TCP_KEEPCNT, 4}})
    setsockopt(mysql_get_socket(handle), IPPROTO_TCP, setting, &value, sizeof value);
  watcher_ = WatchForCancellation(monitor_, [handle] { mariadb_cancel(handle); });
  return {};
}

Status MysqlSession::Configure() {
  // A user's query is read as in any other session. The other modes would change how values print and compare.
  constexpr std::array kSyntaxModes = {"ANSI_QUOTES",          "HIGH_NOT_PRECEDENCE",     "IGNORE_SPACE",
                                       "NO_BACKSLASH_ESCAPES", "NO_UNSIGNED_SUBTRACTION", "PIPES_AS_CONCAT",
                                       "REAL_AS_FLOAT"};
  const std::string modes = TRY(Value("@@sql_mode"));
  std::vector<std::string> kept;
  for (const char* mode : kSyntaxModes) {
    if (modes.contains(mode)) kept.emplace_back(mode);
  }
  // The server must wait while Lakeload commits.
  return Execute(
      Format("SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '{}', autocommit = 1, sql_select_limit = {}, "
             "net_write_timeout = 86400, wait_timeout = 86400",
             Join(kept, ","), UINT64_MAX));
}

int MysqlSession::version() const { return static_cast<int>(mysql_get_server_version(handle_.get())); }
unsigned MysqlSession::error_number() const { return mysql_errno(handle_.get()); }

// For a database, a table, a column, or a global privilege.
bool MysqlSession::was_denied() const {
  return std::ranges::contains(std::array{1044U, 1142U, 1143U, 1227U}, error_number());
}

// This means the same in every mode.
std::string MysqlSession::Literal(std::string_view text) { return Format("_utf8mb4 X'{}'", ToHex(text)); }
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
    for (unsigned i = 0; i < mysql_num_fields(answer.get()); ++i)
      texts.emplace_back(row[i] != nullptr ? row[i] : "", sizes[i]);
  }
  return rows;
}

Result<std::string> MysqlSession::Value(std::string_view expression) {
  const std::vector<TextRow> rows = TRY(Run(Format("SELECT {} LIMIT 1", expression)));
  return rows.empty() ? "" : rows[0][0];
}

Result<std::string> MysqlSession::Account() {
  const std::string account = TRY(Value("CURRENT_USER()"));
  const size_t at = account.rfind('@');
  return Quote(account.substr(0, at)) + "@" + Quote(account.substr(at + 1));
}

Result<std::vector<MysqlColumn>> MysqlSession::DescribeQuery(const std::string& sql) {
  const std::unique_ptr<MYSQL_STMT, my_bool (*)(MYSQL_STMT*)> statement(mysql_stmt_init(handle_.get()),
                                                                        mysql_stmt_close);
  if (mysql_stmt_prepare(statement.get(), sql.data(), sql.size()) != 0)
    return Explain(mysql_stmt_errno(statement.get()), mysql_stmt_error(statement.get()));
  const Rows answer(mysql_stmt_result_metadata(statement.get()), mysql_free_result);
  std::vector<MysqlColumn> columns;
  while (const MYSQL_FIELD* field = answer ? mysql_fetch_field(answer.get()) : nullptr)
    columns.push_back(ColumnOf(*field));
  return columns;
}

Status MysqlSession::OpenBinlog(const std::string& file, uint32_t offset) {
  // This tells the server that events may have checksums. Its name changed in 8.0.26.
  TRY(Execute("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE'"));
  // The server is not to wait at the log's end. With no id of a replica's, the session can displace none.
  struct [[gnu::packed]] {
    uint32_t offset;
    uint16_t does_not_wait = 1;
    uint32_t replica = 0;
  } const header{offset};
  const std::string request = std::string(reinterpret_cast<const char*>(&header), sizeof header) + file;
  if (handle_->methods->db_command(handle_.get(), COM_BINLOG_DUMP, request.data(), request.size(), 1, nullptr) != 0)
    return Explain();
  return {};
}

Result<std::optional<std::string_view>> MysqlSession::ReadEvent() {
  TRY(monitor_.CheckCancelled());
  const unsigned long size = mysql_net_read_packet(handle_.get());
  if (size == packet_error) return Explain();
  const std::string_view packet(reinterpret_cast<const char*>(handle_->net.read_pos), size);
  if (!packet.starts_with('\0')) return std::nullopt;
  return packet.substr(1);
}

Failure MysqlSession::Explain() const { return Explain(error_number(), mysql_error(handle_.get())); }

Failure MysqlSession::Explain(unsigned number, const char* message) const {
  TRY(monitor_.CheckCancelled());
  return Fail(EndsSession(number) ? kDatabaseUnreachable : kDatabaseQueryFailed, "{}: {}", shown_, message);
}

}  // namespace lakeload
