#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/resolver.h"
#include "sources/database/client.h"

struct st_mysql;

namespace lakeload {

/// A session with MySQL, in UTC and UTF-8. Its batches hold each value as the server prints it, or as bytes.
class MysqlSession final : public DatabaseClient, public std::enable_shared_from_this<MysqlSession> {
 public:
  /// The monitor outlives the session. Calls that wait end when it is cancelled.
  static Result<std::shared_ptr<MysqlSession>> Open(const Connection& connection, const Monitor& monitor);
  MysqlSession(std::string shown, const Monitor& monitor);

  /// Such as 90600 for 9.6.
  [[nodiscard]] int version() const;
  [[nodiscard]] unsigned error_number() const;
  [[nodiscard]] static std::string Literal(std::string_view text);
  [[nodiscard]] static std::string Quote(std::string_view name);

  Result<Answer> Query(const std::string& sql) override;
  Status Execute(const std::string& sql) override;
  Result<std::vector<TextRow>> Run(const std::string& sql);

  /// Of a query's result.
  struct Column {
    std::string name;
    /// The protocol's number for it.
    int type = 0;
    /// In characters as printed, with sign and point; of a BIT, in bits.
    int length = 0;
    int scale = 0;
    bool is_unsigned = false;
    bool is_binary = false;
  };
  /// The query is not run.
  Result<std::vector<Column>> DescribeQuery(const std::string& sql);

  /// From here on, the session only gives the binary log's events.
  Status OpenBinlog(const std::string& file, uint64_t offset);
  /// The next event, which lasts until the next call. Nothing at the end of the log.
  Result<std::optional<std::string_view>> ReadEvent();

 private:
  Status Connect(const Connection& connection);
  [[nodiscard]] Failure Explain(const char* message = nullptr) const;

  std::string shown_;
  const Monitor& monitor_;
  std::unique_ptr<st_mysql, void (*)(st_mysql*)> handle_;
  std::jthread watcher_;
};

}  // namespace lakeload
