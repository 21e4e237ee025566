#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <optional>
#include "base/monitor.h"
#include "plan/plan.h"
#include "query/duckdb_types.h"

namespace lakeload {

/// The functions through which DuckDB reads our sources and calls our code. Each of those has a number while a query
/// uses it, and the SQL passes that number. Thread-safe.
class Callbacks {
 public:
  /// Keeps its number valid.
  using Lease = std::shared_ptr<const int64_t>;

  /// `scan(number)` gives an unused column, which DuckDB picks when it only counts rows, and then the source's.
  static constexpr std::string_view kScan = "lakeload_scan";

  /// The connection must outlive this, and is used for nothing else.
  Callbacks(duckdb_connection connection, const Monitor& monitor)
      : connection_(connection), monitor_(monitor), bridge_(connection) {}
  Status RegisterScan();

  Lease Lend(std::shared_ptr<RowSource> source);
  Lease Lend(const TypedExpr& native);
  /// The name of `function(number, arguments...)` for natives with this result.
  Result<std::string> CallerOf(const DataType& type, bool is_volatile);

  /// The first since the last call. DuckDB stops the other threads after it, and may then report only that.
  std::optional<Error> TakeFailure();

  [[nodiscard]] VectorBridge& bridge() { return bridge_; }

 private:
  struct Lent {
    std::shared_ptr<RowSource> source;
    std::shared_ptr<const ArrayFunction> native;
    // Of the native's number and arguments.
    std::shared_ptr<arrow::Schema> arguments;
    DataType type;
  };
  friend struct ScanCallbacks;

  Lease Lend(Lent lent);
  Lent Find(int64_t number);
  Status Noted(Status status);
  Status CallNative(duckdb_data_chunk input, duckdb_vector output);

  duckdb_connection connection_;
  const Monitor& monitor_;
  VectorBridge bridge_;
  std::mutex mutex_;
  std::optional<Error> failure_;
  int64_t last_number_ = 0;
  std::map<int64_t, Lent> lent_;
  std::map<std::pair<std::string, bool>, std::string> callers_;
};

}  // namespace lakeload
