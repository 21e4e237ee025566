#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "flow/write_plan.h"
#include "query/engine.h"

namespace lakeload {

/// Turns batches of a plan's inputs into the table's.
class Shaper {
 public:
  /// The plan and the engine must outlive the shaper.
  static Result<Shaper> Open(const WritePlan& plan, Engine& engine);

  /// The next batch is another file's.
  void StartFile() { file_constants_.clear(); }
  /// Is told of an input row whose value its column cannot hold.
  using MisfitHandler = std::function<Status(int64_t row, const std::string& column, const std::string& reason)>;
  /// If a row causes the error, `failed_row` is set to it. With `on_misfit`, rows that do not fit are left out.
  Result<BatchPtr> Shape(BatchPtr batch, int64_t& failed_row, const MisfitHandler& on_misfit);
  /// Leaves out more rows of what Shape gave last, so that InputRow stays right.
  Result<BatchPtr> Keep(BatchPtr batch, const std::function<bool(int64_t)>& keeps);
  /// The rows that pass the filters.
  Result<std::vector<int64_t>> KeptRows(BatchPtr batch);
  /// Where a row that passed the filters, or failed in one, stood in the last batch.
  [[nodiscard]] int64_t InputRow(int64_t row) const { return row < 0 || kept_.empty() ? row : kept_[row]; }

 private:
  explicit Shaper(const WritePlan& plan) : plan_(plan), schema_(ToArrowSchema(plan.schema)) {}

  Result<BatchPtr> Filter(BatchPtr batch, int64_t& failed_row);
  Result<std::vector<ArrayPtr>> Compute(const BatchPtr& batch, int64_t& failed_row);
  Result<ArrayPtr> Store(size_t slot, const ArrayPtr& values, int64_t& failed_row);

  const WritePlan& plan_;
  std::vector<std::unique_ptr<Projector>> filters_;
  std::vector<int64_t> kept_;
  std::shared_ptr<arrow::Schema> schema_;
  // For each output, whether it depends on nothing but `_metadata`, and is computed once for each file.
  std::vector<bool> is_per_file_;
  std::unique_ptr<Projector> per_file_;
  std::vector<ConstantColumn> file_constants_;
  // Null if the inputs are the table's columns as they are.
  std::unique_ptr<Projector> per_row_;
  std::map<size_t, std::unique_ptr<Projector>> converters_;
};

}  // namespace lakeload
