#include "flow/shaper.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "plan/expr_walk.h"
#include "query/row_pipeline.h"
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
  for (const auto& [slot, conversion] : plan.conversions) {
    const BoundColumn input{.type = plan.outputs[slot].type, .id = plan.outputs[slot].column};
    shaper.converters_[slot] = TRY(engine.NewProjector({input}, {conversion}));
  }
  return shaper;
}

Result<BatchPtr> Shaper::Keep(BatchPtr batch, const std::function<bool(int64_t)>& keeps) {
  std::vector<int64_t> kept;
  batch = TRY(KeepRows(batch, [&](int64_t row) {
    const bool is_kept = keeps(row);
    if (is_kept) kept.push_back(InputRow(row));
    return is_kept;
  }));
  kept_ = std::move(kept);
  return batch;
}

Result<BatchPtr> Shaper::Filter(BatchPtr batch, int64_t& failed_row) {
  kept_.clear();
  for (const std::unique_ptr<Projector>& filter : filters_) {
    if (batch->num_rows() == 0) break;
    const ArrayPtr result = TRY(filter->Project(batch, failed_row))[0];
    const auto& holds = static_cast<const arrow::BooleanArray&>(*result);
    batch = TRY(Keep(batch, [&](int64_t row) { return holds.IsValid(row) && holds.Value(row); }));
  }
  return batch;
}

Result<std::vector<int64_t>> Shaper::KeptRows(BatchPtr batch) {
  int64_t failed_row = -1;
  TRY(Filter(std::move(batch), failed_row));
  return kept_;
}

Result<std::vector<ArrayPtr>> Shaper::Compute(const BatchPtr& batch, int64_t& failed_row) {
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
  std::vector<ArrayPtr> columns;
  columns.reserve(is_per_file_.size());
  for (const bool is_constant : is_per_file_)
    columns.push_back(is_constant ? TRY((next_constant++)->Rows(batch->num_rows())) : *next_computed++);
  return columns;
}

Result<ArrayPtr> Shaper::Store(size_t slot, const ArrayPtr& values, int64_t& failed_row) {
  const auto converter = converters_.find(slot);
  if (converter == converters_.end())
    return StoreArray(values, plan_.outputs[slot].type, plan_.schema[slot].type, plan_.zone, failed_row);
  return TRY(converter->second->Project(BatchOf({values}, values->length()), failed_row))[0];
}

Result<BatchPtr> Shaper::Shape(BatchPtr batch, int64_t& failed_row, const MisfitHandler& on_misfit) {
  batch = TRY(Filter(std::move(batch), failed_row));
  if (!per_row_ || batch->num_rows() == 0) return batch;
  std::vector<ArrayPtr> columns = TRY(Compute(batch, failed_row));
  std::vector<size_t> unstored;
  for (size_t slot = 0; slot < columns.size(); ++slot) {
    if (const Result<ArrayPtr> column = Store(slot, columns[slot], failed_row)) {
      columns[slot] = *column;
    } else if (on_misfit && column.error().kind == ErrorKind::kOther) {
      unstored.push_back(slot);
    } else {
      return Fail(column.error(), "Column {}: {}", QuoteName(plan_.schema[slot].name), column.error().message);
    }
  }
  if (unstored.empty()) return arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));

  // Only now is each value of those columns tried by itself.
  std::vector<bool> fits(batch->num_rows(), true);
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    for (size_t i = 0; i < unstored.size() && fits[row]; ++i) {
      const Result<ArrayPtr> value = Store(unstored[i], columns[unstored[i]]->Slice(row, 1), failed_row);
      fits[row] = value.has_value();
      if (!value) TRY(on_misfit(InputRow(row), plan_.schema[unstored[i]].name, value.error().message));
    }
  }
  failed_row = -1;
  batch = TRY(Keep(BatchOf(std::move(columns), batch->num_rows()), [&](int64_t row) -> bool { return fits[row]; }));
  columns = batch->columns();
  for (const size_t slot : unstored) columns[slot] = TRY(Store(slot, columns[slot], failed_row));
  return arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));
}

}  // namespace lakeload
