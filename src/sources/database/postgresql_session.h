#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/database/client.h"

struct pg_conn;
struct pg_result;

namespace lakeload {

/// A session with PostgreSQL, through libpq.
class PostgresqlSession final : public DatabaseClient, public std::enable_shared_from_this<PostgresqlSession> {
 public:
  /// It takes the option `uri`, which may also be a list of libpq's keywords. The monitor outlives the session. Calls
  /// that wait end when it is cancelled.
  static Result<std::shared_ptr<PostgresqlSession>> Open(const DriverSettings& settings, const Monitor& monitor,
                                                         bool replicates = false);
  PostgresqlSession(pg_conn* connection, DriverSettings settings, const Monitor& monitor);
  ~PostgresqlSession() override;

  /// Such as 180001 for 18.1.
  [[nodiscard]] int version() const;
  /// The SQLSTATE of the last error.
  [[nodiscard]] const std::string& error_code() const { return error_code_; }
  /// For a session with standard_conforming_strings.
  [[nodiscard]] static std::string Literal(std::string_view text);
  [[nodiscard]] static std::string Quote(std::string_view name);

  Result<Answer> Query(const std::string& sql) override;
  Status Execute(const std::string& sql) override;
  /// The last statement's rows. One that starts to stream has none, and ReadStream follows.
  Result<std::vector<TextRow>> Run(const std::string& sql);
  /// The name, the type's id and its modifier for each column. The query is not run.
  Result<std::vector<TextRow>> DescribeQuery(const std::string& sql);

  /// The next message, which lasts until the next call. Nothing if none comes within this time.
  Result<std::optional<std::string_view>> ReadStream(int wait_millis);
  Status WriteStream(std::string_view message);

 private:
  using Reply = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  /// The next message of a COPY, which lasts until the next call. Empty if none has come yet, and nothing at its end.
  Result<std::optional<std::string_view>> TakeMessage();
  /// False if the time has passed.
  Result<bool> AwaitInput(int wait_millis);
  Result<Reply> AwaitAnswer(int is_sent);
  Failure Explain(const pg_result* answer = nullptr);

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  DriverSettings settings_;
  const Monitor& monitor_;
  std::string error_code_;
  std::unique_ptr<char, void (*)(void*)> message_;
};

}  // namespace lakeload
