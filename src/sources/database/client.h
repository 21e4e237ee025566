#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/monitor.h"
#include "types/batch_stream.h"

namespace lakeload {

struct DriverSettings {
  /// What messages start with.
  std::string shown;
  /// One of ours by its file's name, or any other as ADBC's driver manager finds it.
  std::string driver;
  bool is_bundled = false;
  std::string entrypoint;
  std::map<std::string, std::string> database_options;
  /// Texts that no message may hold.
  std::vector<std::string> secrets;

  [[nodiscard]] std::string Redacted(std::string message) const;
};

inline constexpr ErrorClass kDatabaseUnreachable{"DATABASE_CONNECTION_FAILED", ErrorKind::kUnavailable};
inline constexpr ErrorClass kDatabaseQueryFailed{"DATABASE_QUERY_FAILED"};

/// A short answer, with an empty text for NULL.
using TextRow = std::vector<std::string>;

/// One session with a database. It runs one query at a time, on any thread.
class DatabaseClient {
 public:
  virtual ~DatabaseClient() = default;

  struct Answer {
    std::shared_ptr<arrow::Schema> schema;
    /// In the driver's own layouts. It keeps the client alive.
    StreamPtr batches;
  };
  virtual Result<Answer> Query(const std::string& sql) = 0;
  virtual Status Execute(const std::string& sql) = 0;
  /// Later queries share one transaction, if the driver has those.
  virtual void TurnOffAutocommit() {}
};

/// A call that waits ends when the monitor is cancelled, if the driver can do that. The monitor outlives the client.
Result<std::shared_ptr<DatabaseClient>> ConnectByAdbc(DriverSettings settings, const Monitor& monitor);

/// Until the result is destroyed, it calls `interrupt` again and again while the monitor is cancelled. That may happen
/// in a signal handler, which can wake no one.
std::jthread WatchForCancellation(const Monitor& monitor, std::function<void()> interrupt);

}  // namespace lakeload
