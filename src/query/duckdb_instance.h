#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "base/memory_budget.h"
#include "query/sql_writer.h"

namespace lakeload {

/// A started DuckDB, in memory, that can reach nothing but our callbacks and its spill folder.
class DuckDbInstance {
 public:
  static Result<std::unique_ptr<DuckDbInstance>> Open(const std::string& spill_folder, const Monitor& monitor);

  [[nodiscard]] Result<DuckConnection> Connect() const;
  [[nodiscard]] Callbacks& callbacks() const { return *callbacks_; }

  /// Takes a share of the process's memory, past which DuckDB spills. Queries that run at once use the same share.
  /// It is no more than `wanted`, but with `all`, it waits for all that one query may have.
  Result<MemoryBudget::Share> TakeMemory(const Monitor& monitor, int64_t wanted, bool all);
  /// `LAKELOAD_QUERY_MEMORY`, or the whole budget.
  [[nodiscard]] int64_t most_bytes() const { return most_bytes_; }

 private:
  [[nodiscard]] Status Set(std::string_view setting, std::string_view value) const;

  int64_t most_bytes_ = 0;
  std::mutex memory_mutex_;
  std::weak_ptr<const int64_t> memory_;
  DuckHandle<duckdb_database, &DuckDbLibrary::close> database_;
  DuckConnection callback_connection_;
  std::unique_ptr<Callbacks> callbacks_;
};

/// A query that may be run many times, one after another.
class PreparedQuery final : public BatchStream {
 public:
  static Result<std::unique_ptr<PreparedQuery>> Prepare(DuckDbInstance& database, const BoundQuery& query,
                                                        const Monitor& monitor);
  PreparedQuery(Callbacks& callbacks, const Monitor& monitor) : callbacks_(callbacks), monitor_(monitor) {}

  /// It keeps `memory` until its last row.
  Status Start(MemoryBudget::Share memory = nullptr);
  Result<BatchPtr> Next() override;

 private:
  [[nodiscard]] Failure FailureOf(const char* message) const;

  Callbacks& callbacks_;
  const Monitor& monitor_;
  std::shared_ptr<arrow::Schema> schema_;
  MemoryBudget::Share memory_;
  // The query ends with the connection, and only then are the leases returned.
  DuckDbSql sql_;
  DuckConnection connection_;
  DuckHandle<duckdb_prepared_statement, &DuckDbLibrary::destroy_prepare> statement_;
  DuckHandle<duckdb_result, &DuckDbLibrary::destroy_result> result_;
  std::jthread interrupter_;
};

}  // namespace lakeload
