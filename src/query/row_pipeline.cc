#include "query/row_pipeline.h"

#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>

#include "base/threads.h"

namespace lakeload {
namespace {

// Fewer are not worth several data files.
constexpr int64_t kLeastRows = 200'000;

using Needed = std::map<ColumnId, DataType>;

// False for an expression that needs other rows than its own.
bool AddNeeds(const TypedExpr& expr, Needed& needed) {
  if (expr.kind == TypedKind::kColumn) needed.emplace(expr.column, expr.type);
  bool is_row_wise = expr.kind != TypedKind::kSubquery && expr.kind != TypedKind::kWindow;
  for (const TypedExpr& arg : expr.args) is_row_wise &= AddNeeds(arg, needed);
  for (const ColumnId parameter : expr.parameters) needed.erase(parameter);
  return is_row_wise;
}

}  // namespace

BatchPtr BatchOf(std::vector<ArrayPtr> columns, int64_t rows) {
  arrow::FieldVector fields;
  fields.reserve(columns.size());
  for (const ArrayPtr& column : columns) fields.push_back(arrow::field("", column->type()));
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
}

Result<std::unique_ptr<RowPipeline>> RowPipeline::For(const BoundQuery& query) {
  auto pipeline = std::make_unique<RowPipeline>();
  std::vector<BoundColumn> wanted = query.columns;
  // From the result down to the scan, so that nothing is computed that no later step uses.
  const PlanNode* node = query.plan.get();
  while (true) {
    const auto* extend = std::get_if<PlanNode::Extend>(&node->step);
    const auto* filter = std::get_if<PlanNode::Filter>(&node->step);
    const auto* scan = std::get_if<PlanNode::Scan>(&node->step);
    if (extend == nullptr && filter == nullptr && scan == nullptr) return nullptr;
    std::map<ColumnId, const TypedExpr*> computed;
    for (const NamedExpr& column : extend != nullptr ? std::span(extend->columns) : std::span<const NamedExpr>())
      computed.emplace(column.id, &column.expr);
    Step step{.filters = filter != nullptr};
    for (const BoundColumn& column : wanted)
      step.outputs.push_back(computed.contains(column.id) ? *computed[column.id] : column.Ref());
    if (filter != nullptr) step.outputs.push_back(filter->condition);
    Needed needed;
    if (!std::ranges::all_of(step.outputs, [&](const TypedExpr& output) { return AddNeeds(output, needed); }) ||
        needed.empty())
      return nullptr;
    for (const auto& [id, type] : needed) step.inputs.push_back({.type = type, .id = id});
    wanted = pipeline->steps_.emplace(pipeline->steps_.begin(), std::move(step))->inputs;
    if (scan != nullptr) break;
    node = node->inputs[0].get();
  }
  const auto& scan = std::get<PlanNode::Scan>(node->step);
  if (TRY(scan.source->EstimateRows()) < kLeastRows) return nullptr;
  std::vector<size_t> columns;
  columns.reserve(wanted.size());
  for (const BoundColumn& column : wanted) {
    // A scan's ids rise.
    columns.push_back(std::ranges::lower_bound(scan.columns, column.id) - scan.columns.begin());
  }
  pipeline->parts_ = TRY(scan.source->Read(std::move(columns)));
  return pipeline;
}

size_t RowPipeline::threads() const { return std::min(parts_.count, WorkerCount()); }

Status RowPipeline::DrainParts(Engine& engine, const std::function<Status(BatchPtr)>& sink) {
  std::vector<std::unique_ptr<Projector>> projectors(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i)
    projectors[i] = TRY(engine.NewProjector(steps_[i].inputs, steps_[i].outputs));
  for (size_t part = next_part_++; part < parts_.count; part = next_part_++) {
    const StreamPtr batches = TRY(parts_.open(part));
    while (BatchPtr batch = has_failed_ ? nullptr : TRY(batches->Next())) {
      for (size_t i = 0; i < steps_.size(); ++i) {
        int64_t failed_row = 0;
        std::vector<ArrayPtr> columns = TRY(projectors[i]->Project(batch, failed_row));
        const ArrayPtr condition = steps_[i].filters ? columns.back() : nullptr;
        if (condition) columns.pop_back();
        batch = BatchOf(std::move(columns), batch->num_rows());
        if (condition) batch = TRY(FromArrow(arrow::compute::Filter(batch, condition))).record_batch();
      }
      TRY(sink(std::move(batch)));
    }
  }
  return {};
}

Status RowPipeline::Drain(Engine& engine, const std::function<Status(BatchPtr)>& sink) {
  Status status = DrainParts(engine, sink);
  if (!status) has_failed_ = true;
  return status;
}

}  // namespace lakeload
