#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "plan/changes/change_plan.h"
#include "query/engine.h"
#include "table/table_writer.h"
#include "table/transaction.h"

namespace lakeload {

using BatchConsumer = std::function<Status(BatchPtr)>;

/// Writes a statement's data files for its transaction.
class NewFiles {
 public:
  NewFiles(const Transaction& transaction, TableTarget target)
      : env_(transaction.env()), target_(std::move(target)), monitor_(transaction.monitor()), owned_(transaction) {}

  /// Runs `count` jobs on several threads, each with a writer of its own. A lone job may call this again.
  Status Write(size_t count, const std::function<Status(size_t job, const BatchConsumer&)>& job);
  /// For rows that are new or updated: fills their generated and identity columns on the way to `consume`.
  [[nodiscard]] Result<BatchConsumer> Filling(const BatchConsumer& consume) const;

  [[nodiscard]] const std::vector<AddFile>& files() const { return files_; }
  [[nodiscard]] const TableTarget& target() const { return target_; }
  [[nodiscard]] int64_t rows() const { return rows_; }

 private:
  Env env_;
  TableTarget target_;
  const Monitor& monitor_;
  Transaction::Files owned_;
  std::vector<AddFile> files_;
  int64_t rows_ = 0;
};

/// The rows of a query, in its order. VALUES of constants do not start DuckDB.
Status Drain(Engine& engine, const BoundQuery& query, const BatchConsumer& consume);
/// The same on several threads, if the query allows. `run` gets their number, and must call `drain` on each.
using QueryDrain = std::function<Status(const BatchConsumer&)>;
Status DrainInParallel(Engine& engine, const BoundQuery& query,
                       const std::function<Status(size_t threads, const QueryDrain& drain)>& run);
/// The same into data files.
Status WriteQuery(Engine& engine, const BoundQuery& query, NewFiles& output);
/// The rows of these files, in their order.
Status Drain(const Snapshot& table, std::vector<AddFile> files, const BatchConsumer& consume);

Result<int64_t> CountRows(const Snapshot& table, const AddFile& file);

struct Rewritten {
  std::vector<AddFile> removed;
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
  /// Unchanged rows of the removed files.
  int64_t copied = 0;
};

/// Writes the new rows, and the remaining ones of each file that loses a row. It holds one bit for each row of those.
Result<Rewritten> Rewrite(Engine& engine, const Snapshot& table, const ChangePlan& plan, NewFiles& output);

}  // namespace lakeload
