#include "query/scan_calls.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <ranges>

#include "plan/bind/held_call.h"
#include "query/row_pipeline.h"

namespace lakeload {
namespace {

// Above the ids that a binder gives out, and below those of the SQL writer.
constexpr ColumnId kFirstCall = 1 << 28;
constexpr int64_t kBatchRows = 32'768;
constexpr int64_t kBatchBytes = 8 << 20;

Result<BatchPtr> NextLargeBatch(StreamPtr& stream) {
  arrow::RecordBatchVector parts;
  for (int64_t rows = 0, bytes = 0; stream && rows < kBatchRows && bytes < kBatchBytes;) {
    const BatchPtr part = TRY(stream->Next());
    if (!part) stream.reset();
    if (!part || part->num_rows() == 0) continue;
    rows += part->num_rows();
    bytes += arrow::util::TotalBufferSize(*part);
    parts.push_back(part);
  }
  if (parts.size() > 1) return FromArrow(arrow::ConcatenateRecordBatches(parts));
  return parts.empty() ? nullptr : parts[0];
}

// A scan's columns, and after them the results of calls whose arguments are such columns or constants.
class CallingSource final : public RowSource {
 public:
  CallingSource(PlanNode::Scan scan, const std::vector<NamedExpr>& calls)
      : scan_(std::move(scan)), schema_(scan_.source->schema()) {
    for (size_t i = 0; i < schema_.size(); ++i) columns_.push_back(ColumnRef(scan_.columns[i], schema_[i].type));
    for (const NamedExpr& call : calls) {
      columns_.push_back(call.expr);
      schema_.push_back({"call", call.expr.type});
    }
  }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  Result<int64_t> EstimateRows() override { return scan_.source->EstimateRows(); }

  Result<SourceParts> Read(std::vector<size_t> wanted) override {
    if (std::ranges::all_of(wanted, [&](size_t slot) { return slot < scan_.columns.size(); }))
      return scan_.source->Read(std::move(wanted));
    TypedExprs outputs;
    std::vector<size_t> slots;
    for (const size_t slot : wanted) Locate(outputs.emplace_back(columns_[slot]), slots);
    const SourceParts parts = TRY(scan_.source->Read(std::move(slots)));
    const auto open = [open_part = parts.open, outputs](size_t part) -> Result<StreamPtr> {
      StreamPtr rows = TRY(open_part(part));
      return StreamFrom([rows = std::move(rows), outputs]() mutable -> Result<BatchPtr> {
        const BatchPtr batch = TRY(NextLargeBatch(rows));
        if (!batch) return nullptr;
        return BatchOf(TRY(Compute(outputs, *batch)), batch->num_rows());
      });
    };
    return SourceParts{parts.count, open};
  }

 private:
  // Adds the columns that `expr` needs to `slots`, and puts their places there in the place of their ids.
  void Locate(TypedExpr& expr, std::vector<size_t>& slots) const {
    for (TypedExpr& arg : expr.args) Locate(arg, slots);
    if (expr.kind != TypedKind::kColumn) return;
    const size_t slot = std::ranges::find(scan_.columns, expr.column) - scan_.columns.begin();
    if (!std::ranges::contains(slots, slot)) slots.push_back(slot);
    expr.column = static_cast<ColumnId>(std::ranges::find(slots, slot) - slots.begin());
  }

  static Result<std::vector<ArrayPtr>> Compute(const TypedExprs& exprs, const arrow::RecordBatch& batch) {
    std::vector<ArrayPtr> arrays;
    for (const TypedExpr& expr : exprs) {
      if (expr.kind == TypedKind::kColumn) {
        arrays.push_back(batch.column(expr.column));
      } else if (expr.IsConstant()) {
        arrays.push_back(TRY(RepeatValue(expr.type, expr.value, batch.num_rows())));
      } else {
        const std::vector<ArrayPtr> args = TRY(Compute(expr.args, batch));
        arrays.push_back(TRY((*expr.native)(args, batch.num_rows())));
      }
    }
    return arrays;
  }

  PlanNode::Scan scan_;
  Schema schema_;
  TypedExprs columns_;
};

// A form is not entered, as it may be a CASE that spares some rows.
void TakeCalls(TypedExpr& expr, const PlanNode::Scan& scan, std::vector<NamedExpr>& calls) {
  if (expr.kind != TypedKind::kNative) return;
  const auto is_scanned = [&](const TypedExpr& arg) {
    return arg.kind == TypedKind::kColumn && std::ranges::contains(scan.columns, arg.column);
  };
  if (expr.native->target<HeldCall>() != nullptr && std::ranges::any_of(expr.args, is_scanned) &&
      std::ranges::all_of(expr.args, [&](const TypedExpr& arg) { return arg.IsConstant() || is_scanned(arg); })) {
    const NamedExpr& call = calls.emplace_back(kFirstCall + static_cast<ColumnId>(calls.size()), expr);
    expr = ColumnRef(call.id, call.expr.type);
  }
  for (TypedExpr& arg : expr.args) TakeCalls(arg, scan, calls);
}

bool KeepsEachRow(const PlanNode& node) {
  const auto* keep = std::get_if<PlanNode::Keep>(&node.step);
  return std::holds_alternative<PlanNode::Extend>(node.step) || (keep != nullptr && !keep->distinct);
}

}  // namespace

BoundQuery WithCallsInScan(const BoundQuery& query) {
  std::vector<const PlanNode*> chain;
  const PlanNode* node = query.plan.get();
  bool is_limited = false;
  while (node->inputs.size() == 1 && !std::holds_alternative<PlanNode::Filter>(node->step)) {
    const auto* sort = std::get_if<PlanNode::Sort>(&node->step);
    if (sort != nullptr && sort->limit) is_limited = true;
    // It reads all rows, however few of its own are wanted.
    if (std::holds_alternative<PlanNode::Aggregate>(node->step)) is_limited = false;
    node = chain.emplace_back(node)->inputs[0].get();
  }
  const auto* scan = std::get_if<PlanNode::Scan>(&node->step);
  if (scan == nullptr || is_limited) return query;

  // The steps are copied, as the plan may run again. Those above one that drops or merges rows keep their calls.
  const PlanPtr bottom = MakePlan(*scan);
  PlanPtr plan = bottom;
  std::vector<NamedExpr> calls;
  std::vector<PlanNode::Keep*> keeps_below;
  bool has_each_row = true;
  for (const PlanNode* step : chain | std::views::reverse) {
    plan = std::make_shared<PlanNode>(step->step, std::vector{plan});
    const size_t known = calls.size();
    if (auto* extend = std::get_if<PlanNode::Extend>(&plan->step); extend != nullptr && has_each_row) {
      for (NamedExpr& column : extend->columns) TakeCalls(column.expr, *scan, calls);
    } else if (auto* aggregate = std::get_if<PlanNode::Aggregate>(&plan->step); aggregate != nullptr && has_each_row) {
      for (NamedExpr& column : aggregate->aggregates) {
        for (TypedExpr& arg : column.expr.args) TakeCalls(arg, *scan, calls);
      }
    }
    for (const NamedExpr& call : calls | std::views::drop(known)) {
      for (PlanNode::Keep* keep : keeps_below) keep->columns.push_back(call.id);
    }
    if (auto* keep = std::get_if<PlanNode::Keep>(&plan->step)) keeps_below.push_back(keep);
    has_each_row = has_each_row && KeepsEachRow(*plan);
  }
  if (calls.empty()) return query;
  auto& calling = std::get<PlanNode::Scan>(bottom->step);
  calling.source = std::make_shared<CallingSource>(*scan, calls);
  for (const NamedExpr& call : calls) calling.columns.push_back(call.id);
  return {plan, query.columns};
}

}  // namespace lakeload
