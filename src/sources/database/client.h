#pragma once

#include <map>
#include <memory>
#include <string>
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
  std::map<std::string, std::string> statement_options;
  /// Texts that no message may hold.
  std::vector<std::string> secrets;
};

/// One session with a database, through its ADBC driver. It runs one query at a time, on any thread.
class AdbcClient {
 public:
  /// A call that waits ends when the monitor is cancelled, if the driver can do that. The monitor outlives the client.
  static Result<std::shared_ptr<AdbcClient>> Connect(DriverSettings settings, const Monitor& monitor);
  virtual ~AdbcClient() = default;

  struct Answer {
    std::shared_ptr<arrow::Schema> schema;
    /// In the driver's own layouts. It keeps the client alive.
    StreamPtr batches;
  };
  virtual Result<Answer> Query(const std::string& sql) = 0;
  virtual Status Execute(const std::string& sql) = 0;
  /// Later queries share one transaction, if the driver has those.
  virtual void TurnOffAutocommit() = 0;
};

}  // namespace lakeload
