#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/resolver.h"
#include "sources/database/client.h"
#include "sources/database/mysql_types.h"

struct st_mysql;  // NOLINT(readability-identifier-naming)

namespace lakeload {

/// A session with MySQL, in UTC and UTF-8. Its batches hold each value as the server prints it, or as bytes.
class MysqlSession final : public DatabaseClient, public std::enable_shared_from_this<MysqlSession> {
 public:
  /// The monitor outlives the session. Calls that wait end when it is cancelled.
  static Result<std::shared_ptr<MysqlSession>> Open(const Connection& connection, const Monitor& monitor);
  MysqlSession(std::string shown, const Monitor& monitor);

  /// Such as 90600 for 9.6.
  [[nodiscard]] int version() const;
  /// What messages start with.
  [[nodiscard]] const std::string& shown() const { return shown_; }
  /// Of the last call, or 0.
  [[nodiscard]] unsigned error_number() const;
  [[nodiscard]] bool was_denied() const;
  [[nodiscard]] static std::string Literal(std::string_view text);
  [[nodiscard]] static std::string Quote(std::string_view name);

  Result<Answer> Query(const std::string& sql) override;
  Status Execute(const std::string& sql) override;
  Result<std::vector<TextRow>> Run(const std::string& sql);
  /// The first of what may follow SELECT. Empty if there is none.
  Result<std::string> Value(std::string_view expression);
  /// As GRANT names the one that has signed in.
  Result<std::string> Account();
  /// The query is not run.
  Result<std::vector<MysqlColumn>> DescribeQuery(const std::string& sql);

  /// From here on, the session only gives the binary log's events.
  Status OpenBinlog(const std::string& file, uint32_t offset);
  /// The next event, which lasts until the next call. Nothing at the end of the log.
  Result<std::optional<std::string_view>> ReadEvent();

 private:
  Status Connect(const Connection& connection);
  Status Configure();
  [[nodiscard]] Failure Explain() const;
  [[nodiscard]] Failure Explain(unsigned number, const char* message) const;

  std::string shown_;
  const Monitor& monitor_;
  std::unique_ptr<st_mysql, void (*)(st_mysql*)> handle_;
  std::jthread watcher_;
};

}  // namespace lakeload
