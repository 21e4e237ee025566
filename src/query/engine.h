#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "plan/plan.h"

namespace lakeload {

class ExecutorPool;

/// Computes expressions for one batch after another, on the calling thread. Not thread-safe.
class Projector {
 public:
  virtual ~Projector() = default;

  /// A column for each expression. If a row causes the error, `failed_row` is set to it.
  virtual Result<std::vector<ArrayPtr>> Project(const BatchPtr& batch, int64_t& failed_row) = 0;
};

/// Runs typed plans on DuckDB, which is loaded and started on first use. DuckDB has no access to files, but for its
/// own spill folder, and sees data only through a plan's sources. Thread-safe. It must outlive what it returns.
class Engine {
 public:
  /// Large queries spill below `spill_folder`. Queries stop when the monitor is cancelled.
  Engine(std::string spill_folder, Monitor& monitor, ExecutorPool* executor_pool = nullptr);
  ~Engine();

  /// Where loads send their tasks. Null if they run on this process's threads.
  [[nodiscard]] ExecutorPool* executor_pool() const { return executor_pool_; }

  /// Another engine like this, whose queries spill once they have this much memory.
  [[nodiscard]] std::unique_ptr<Engine> WithMemoryLimit(int64_t most_bytes) const;

  /// The batches have the query's columns.
  Result<StreamPtr> Run(const BoundQuery& query);
  /// For batches that have the `inputs` as their columns. The expressions hold no subquery.
  Result<std::unique_ptr<Projector>> NewProjector(const std::vector<BoundColumn>& inputs, const TypedExprs& exprs);

 private:
  struct State;
  std::unique_ptr<State> state_;
  ExecutorPool* executor_pool_;
};

}  // namespace lakeload
