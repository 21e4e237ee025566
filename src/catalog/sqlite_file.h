#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "types/value.h"

struct sqlite3;

namespace lakeload {

/// A connection to one SQLite file. It waits while another process holds the lock.
class SqliteFile {
 public:
  static Result<std::unique_ptr<SqliteFile>> Open(const std::string& path);
  explicit SqliteFile(std::string path) : path_(std::move(path)) {}
  SqliteFile(const SqliteFile&) = delete;
  SqliteFile& operator=(const SqliteFile&) = delete;
  ~SqliteFile();

  /// Runs one statement, with a text for each `?`. The values that come back are integers or texts.
  Result<std::vector<Row>> Run(std::string_view sql, const std::vector<std::string>& arguments = {});
  /// All of `body` or none of it, with no other writer in between.
  Status Transact(const std::function<Status()>& body);

 private:
  [[nodiscard]] Failure LastFailure() const;

  std::string path_;
  sqlite3* connection_ = nullptr;
};

}  // namespace lakeload
