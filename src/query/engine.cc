#include "query/engine.h"

#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "query/duckdb_instance.h"
#include "query/scan_calls.h"

namespace lakeload {
namespace {

// A form that also has a native. Of anything but a column, DuckDB is better: it computes a shared argument once.
bool IsFieldOfColumn(const TypedExpr& expr) {
  return expr.kind == TypedKind::kForm && expr.native &&
         (expr.args[0].kind == TypedKind::kColumn || IsFieldOfColumn(expr.args[0]));
}

bool NeedsDuckDb(const TypedExpr& expr) {
  if (IsFieldOfColumn(expr)) return false;
  const bool is_ours = expr.IsConstant() || expr.kind == TypedKind::kColumn || expr.kind == TypedKind::kNative;
  return !is_ours || std::ranges::any_of(expr.args, NeedsDuckDb);
}

// Calls natives itself, and leaves to DuckDB only the expressions that have some other part.
class MixedProjector final : public Projector {
 public:
  MixedProjector(const std::vector<BoundColumn>& inputs, TypedExprs exprs)
      : exprs_(std::move(exprs)), schema_(BoundQuery{.columns = inputs}.ToSchema()) {
    for (const BoundColumn& input : inputs) positions_.emplace(input_ids_.emplace_back(input.id), positions_.size());
  }

  Status PrepareOn(DuckDbInstance& database, const Monitor& monitor) {
    // Above the ids that a binder gives out.
    constexpr ColumnId kFirstOutput = 1 << 30;
    PlanNode::Extend extend;
    BoundQuery query;
    for (const TypedExpr& expr : exprs_) {
      if (!NeedsDuckDb(expr)) continue;
      const ColumnId id = kFirstOutput + static_cast<ColumnId>(extend.columns.size());
      extend.columns.push_back({id, expr});
      query.columns.push_back({.type = expr.type, .id = id});
    }
    const auto current = SourceFrom(schema_, 1000, 1, [this](size_t, std::span<const size_t> columns) {
      return SelectColumns(StreamOf({current_}), columns);
    });
    query.plan = MakePlan(std::move(extend), {MakePlan(PlanNode::Scan{current, input_ids_})});
    query_ = TRY(PreparedQuery::Prepare(database, query, monitor));
    return {};
  }

  Result<std::vector<ArrayPtr>> Project(const BatchPtr& batch, int64_t& failed_row) override {
    Result<std::vector<ArrayPtr>> columns = Compute(batch);
    if (columns) return columns;
    // The shortest failing start of the batch ends in the first failing row.
    int64_t good = 0;
    int64_t bad = batch->num_rows();
    while (bad - good > 1) {
      const int64_t middle = (good + bad) / 2;
      Result<std::vector<ArrayPtr>> part = Compute(batch->Slice(good, middle - good));
      (part ? good : bad) = middle;
      if (!part) columns = std::move(part);
    }
    failed_row = good;
    return columns;
  }

 private:
  Result<std::vector<ArrayPtr>> Compute(const BatchPtr& batch) {
    const BatchPtr computed = query_ && batch->num_rows() > 0 ? TRY(RunQuery(batch)) : nullptr;
    std::vector<ArrayPtr> columns;
    int next = 0;
    for (const TypedExpr& expr : exprs_) {
      if (batch->num_rows() == 0) {
        columns.push_back(TRY(RepeatValue(expr.type, {}, 0)));
      } else {
        columns.push_back(NeedsDuckDb(expr) ? computed->column(next++) : TRY(Evaluate(expr, *batch)));
      }
    }
    return columns;
  }

  Result<BatchPtr> RunQuery(const BatchPtr& batch) {
    current_ = batch;
    TRY(query_->Start());
    arrow::RecordBatchVector parts;
    while (BatchPtr part = TRY(query_->Next())) parts.push_back(std::move(part));
    return parts.size() == 1 ? parts[0] : TRY(FromArrow(arrow::ConcatenateRecordBatches(parts)));
  }

  Result<ArrayPtr> Evaluate(const TypedExpr& expr, const arrow::RecordBatch& batch) {
    if (expr.IsConstant())
      return constants_.try_emplace(&expr, expr.type, expr.value).first->second.Rows(batch.num_rows());
    if (expr.kind == TypedKind::kColumn) return batch.column(positions_.at(expr.column));
    std::vector<ArrayPtr> args;
    args.reserve(expr.args.size());
    for (const TypedExpr& arg : expr.args) args.push_back(TRY(Evaluate(arg, batch)));
    return (*expr.native)(args, batch.num_rows());
  }

  TypedExprs exprs_;
  Schema schema_;
  std::vector<ColumnId> input_ids_;
  std::map<ColumnId, int> positions_;
  std::map<const TypedExpr*, ConstantColumn> constants_;
  // What the query scans.
  BatchPtr current_;
  std::unique_ptr<PreparedQuery> query_;
};

}  // namespace

struct Engine::State {
  std::string spill_folder;
  Monitor& monitor;
  std::mutex mutex;
  std::unique_ptr<DuckDbInstance> database;
  int64_t wanted_bytes = INT64_MAX;

  Result<DuckDbInstance*> Instance() {
    const std::scoped_lock lock(mutex);
    if (!database) database = TRY(DuckDbInstance::Open(spill_folder, monitor));
    return database.get();
  }
};

Engine::Engine(std::string spill_folder, Monitor& monitor, ExecutorPool* executor_pool)
    : state_(std::make_unique<State>(std::move(spill_folder), monitor)), executor_pool_(executor_pool) {}
Engine::~Engine() = default;

std::unique_ptr<Engine> Engine::WithMemoryLimit(int64_t most_bytes) const {
  auto limited = std::make_unique<Engine>(state_->spill_folder, state_->monitor, executor_pool_);
  limited->state_->wanted_bytes = most_bytes;
  return limited;
}

Result<StreamPtr> Engine::Run(const BoundQuery& query) {
  DuckDbInstance& database = *TRY(state_->Instance());
  bool had_all = false;
  const auto start = [&](bool takes_all) -> Result<StreamPtr> {
    MemoryBudget::Share memory = TRY(database.TakeMemory(state_->monitor, state_->wanted_bytes, takes_all));
    had_all = *memory == database.most_bytes();
    std::unique_ptr<PreparedQuery> prepared =
        TRY(PreparedQuery::Prepare(database, WithCallsInScan(query), state_->monitor));
    TRY(prepared->Start(std::move(memory)));
    return prepared;
  };
  Result<StreamPtr> rows = start(/*takes_all=*/false);
  // Some steps, such as collect_list, cannot spill. No row has been given yet, so the query can start over.
  if (FailedWith(rows, ErrorKind::kOutOfMemory) && !had_all) return start(/*takes_all=*/true);
  return rows;
}

Result<std::unique_ptr<Projector>> Engine::NewProjector(const std::vector<BoundColumn>& inputs,
                                                        const TypedExprs& exprs) {
  auto projector = std::make_unique<MixedProjector>(inputs, exprs);
  if (std::ranges::any_of(exprs, NeedsDuckDb)) TRY(projector->PrepareOn(*TRY(state_->Instance()), state_->monitor));
  return projector;
}

}  // namespace lakeload
