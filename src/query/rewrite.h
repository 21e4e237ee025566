#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "plan/changes/change_plan.h"
#include "query/engine.h"
#include "query/new_files.h"
#include "table/table_writer.h"
#include "table/transaction.h"

namespace lakeload {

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
  /// Those of the removed files that come back, with a deletion vector.
  std::vector<AddFile> hiding;
  std::vector<ChangeFile> change_files;

  /// All but the new data files.
  void AddTo(Changes& changes, int64_t now_millis) const;
};

/// Writes the new rows, and for each file that loses a row the remaining ones or a deletion vector. It holds one bit
/// for each row of those. The change data feed also gets the rows of the `appended` files, which the same commit adds.
Result<Rewritten> Rewrite(Engine& engine, const Snapshot& table, const ChangePlan& plan, NewFiles& output,
                          std::vector<AddFile> appended = {});

}  // namespace lakeload
