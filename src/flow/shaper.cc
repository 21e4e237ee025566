#include "flow/shaper.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "plan/expr_walk.h"
#include "types/arrays.h"
#include "types/keep_rows.h"
#include "types/store.h"

namespace lakeload {

Result<Shaper> Shaper::Open(const WritePlan& plan, Engine& engine) {
  Shaper shaper(plan);
  for (const TypedExpr& filter : plan.filters)
    shaper.filters_.push_back(TRY(engine.NewProjector(plan.inputs, {filter})));
  TypedExprs per_file;
  TypedExprs per_row;
  bool is_identity = plan.inputs.size() == plan.outputs.size();
  for (size_t slot = 0; slot < plan.outputs.size(); ++slot) {
    const TypedExpr& output = plan.outputs[slot];
    const bool is_column = output.kind == TypedKind::kColumn;
    is_identity =
        is_identity && is_column && output.column == plan.inputs[slot].id && output.type == plan.schema[slot].type;
    std::set<ColumnId> used;
    CollectColumns(output, used);
    const bool is_per_file =
        !is_column && !output.IsConstant() && !IsVolatile(output) && std::ranges::includes(plan.constant_inputs, used);
    shaper.is_per_file_.push_back(is_per_file);
    (is_per_file ? per_file : per_row).push_back(output);
  }
  if (!per_file.empty()) shaper.per_file_ = TRY(engine.NewProjector(plan.inputs, per_file));
  if (!is_identity) shaper.per_row_ = TRY(engine.NewProjector(plan.inputs, per_row));
  return shaper;
}

Result<BatchPtr> Shaper::Filter(BatchPtr batch, int64_t& failed_row) {
  kept_.clear();
  for (const std::unique_ptr<Projector>& filter : filters_) {
    if (batch->num_rows() == 0) break;
    const ArrayPtr result = TRY(filter->Project(batch, failed_row))[0];
    const auto& holds = static_cast<const arrow::BooleanArray&>(*result);
    std::vector<int64_t> kept;
    batch = TRY(KeepRows(batch, [&](int64_t row) {
      const bool keeps = holds.IsValid(row) && holds.Value(row);
      if (keeps) kept.push_back(InputRow(row));
      return keeps;
    }));
    kept_ = std::move(kept);
  }
  return batch;
}

Result<std::vector<int64_t>> Shaper::KeptRows(BatchPtr batch) {
  int64_t failed_row = -1;
  TRY(Filter(std::move(batch), failed_row));
  return kept_;
}

Result<BatchPtr> Shaper::Shape(BatchPtr batch, int64_t& failed_row) {
  batch = TRY(Filter(std::move(batch), failed_row));
  if (!per_row_ || batch->num_rows() == 0) return batch;
  if (per_file_ && file_constants_.empty()) {
    const std::vector<ArrayPtr> values = TRY(per_file_->Project(batch->Slice(0, 1), failed_row));
    for (size_t slot = 0; slot < is_per_file_.size(); ++slot) {
      if (is_per_file_[slot])
        file_constants_.emplace_back(plan_.outputs[slot].type, ValueAt(*values[file_constants_.size()], 0));
    }
  }
  const std::vector<ArrayPtr> computed = TRY(per_row_->Project(batch, failed_row));
  auto next_computed = computed.begin();
  auto next_constant = file_constants_.begin();
  arrow::ArrayVector columns;
  for (size_t slot = 0; slot < plan_.outputs.size(); ++slot) {
    const ArrayPtr value = is_per_file_[slot] ? TRY((next_constant++)->Rows(batch->num_rows())) : *next_computed++;
    Result<ArrayPtr> column =
        StoreArray(value, plan_.outputs[slot].type, plan_.schema[slot].type, plan_.zone, failed_row);
    if (!column)
      return Fail(column.error(), "Column {}: {}", QuoteName(plan_.schema[slot].name), column.error().message);
    columns.push_back(*std::move(column));
  }
  return arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));
}

}  // namespace lakeload
