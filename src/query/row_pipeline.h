#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "plan/plan.h"
#include "query/engine.h"

namespace lakeload {

/// Its columns have no names.
BatchPtr BatchOf(std::vector<ArrayPtr> columns, int64_t rows);

/// A large query that only computes and filters the rows of one scan. DuckDB would hand all of them to one thread;
/// here each thread takes whole parts from the scan to its own sink, and columns that pass through are not copied.
class RowPipeline {
 public:
  /// Null for any other query. The query must outlive the pipeline.
  static Result<std::unique_ptr<RowPipeline>> For(const BoundQuery& query);

  [[nodiscard]] size_t threads() const;
  /// For each of the threads to call.
  Status Drain(Engine& engine, const std::function<Status(BatchPtr)>& sink);

 private:
  // Computes the next step's inputs. Of a filter, the condition comes after those.
  struct Step {
    std::vector<BoundColumn> inputs;
    TypedExprs outputs;
    bool filters = false;
  };

  Status DrainParts(Engine& engine, const std::function<Status(BatchPtr)>& sink);

  std::vector<Step> steps_;
  SourceParts parts_;
  std::atomic<size_t> next_part_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace lakeload
