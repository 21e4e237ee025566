#include "flow/coordinator.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "delta/features.h"
#include "delta/schema/schema_json.h"
#include "flow/sinks.h"
#include "flow/state/changes.h"
#include "flow/state/stateful_query.h"
#include "plan/inputs.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

// How soon a waiting stream notices that it was cancelled.
constexpr int64_t kWaitMicros = 50'000;
constexpr int64_t kLeastPollMicros = 250'000;

// Puts the batch's entries, its rejects and the flow's state into the ledger. Gives the batch's number.
Result<int64_t> Record(const Flow& flow, const BatchTarget& target, BatchOutput& batch, Changes& changes) {
  Json state = Json::parse(target.state);
  const int64_t number = state.value("batches", int64_t{0});
  StagedEntries& entries = batch.entries;
  entries.rejects = batch.written.rejects;
  if (!flow.id.empty()) {
    state.update(Json::parse(batch.state));
    state["batches"] = number + (batch.is_counted ? 1 : 0);
    entries.states[flow.id] = state.dump();
    changes.parameters = {{"outputMode", flow.starts_over || batch.replaces_rows ? "Complete" : "Append"},
                          {"queryId", flow.id},
                          {"epochId", std::to_string(number)}};
  }
  if (!entries.states.empty() || !entries.segments.empty() || !entries.rejects.empty())
    changes.txns.push_back(TRY(target.ledger.Record(entries, flow.kind)));
  return number;
}

class StreamRunner {
 public:
  StreamRunner(const PlanContext& planning, Engine& engine, Flow flow, Snapshot table)
      : flow_(std::move(flow)), context_{planning, engine, flow_}, table_(std::move(table)) {}

  Status Run(const SourceOpener& open) {
    source_ = TRY(open(context_));
    if (flow_.keys.empty() && !flow_.changes) flow_.keys = source_->keys();
    if (flow_.after_batch && !flow_.keys.empty()) {
      return Fail("UNSUPPORTED_FEATURE.STREAMING_QUERY",
                  "primaryKeys needs a table to compare with. For foreachBatch, leave it out.");
    }
    const Trigger& trigger = flow_.trigger;
    const bool is_one_batch = trigger.kind == Trigger::Kind::kOnce || flow_.starts_over;
    int64_t started = clock_.NowMicros();
    TRY(Discover());
    if (TRY(source_->OpenBatch(table_, BatchScope::kStartingPoint))) TRY(Commit());
    const Resolver& resolver = context_.planning.resolver;
    check_privileges_ = resolver.RecheckPrivileges();
    if (flow_.listener.on_start) flow_.listener.on_start(flow_.id);
    resolver.RecordLineage(started, monitor_);
    TRY(AfterBatch());
    if (is_one_batch) return LoadNext(BatchScope::kUnlimited).transform([](bool) {});
    while (true) {
      const bool has_loaded = TRY(LoadNext(BatchScope::kLimited));
      if (has_loaded && (trigger.kind == Trigger::Kind::kAvailableNow || trigger.interval_micros == 0)) continue;
      if (trigger.kind == Trigger::Kind::kAvailableNow) return {};
      TRY(WaitUntil(started + std::max(trigger.interval_micros, PollMicros())));
      started = clock_.NowMicros();
      TRY(Discover());
    }
  }

 private:
  Status Discover() {
    const int64_t started = clock_.NowMicros();
    table_ = TRY(table_.Refresh());
    if (flow_.check_table) TRY(flow_.check_table(table_));
    TRY(source_->Discover(table_));
    discovery_micros_ = clock_.NowMicros() - started;
    return {};
  }

  Status AfterBatch() const { return flow_.after_batch ? flow_.after_batch(TRY(table_.Refresh())) : Status(); }

  // Of the batch that the source has opened.
  Result<BatchResult> Commit() {
    table_ = TRY(table_.Refresh());
    BatchResult result = TRY(RunBatch(context_, table_, std::bind_front(&FlowSource::WriteBatch, source_.get())));
    if (result.is_committed) flow_.starts_over.reset();
    monitor_.bytes_total = 0;
    monitor_.bytes_done = 0;
    TRY(source_->CloseBatch(table_, result));
    return result;
  }

  // False if nothing is left. It passes over batches that hold nothing, as when another process has loaded their rows.
  Result<bool> LoadNext(BatchScope scope) {
    TRY(monitor_.CheckCancelled());
    TRY(check_privileges_());
    const int64_t started = clock_.NowMicros();
    while (TRY(source_->OpenBatch(table_, scope))) {
      BatchResult result = TRY(Commit());
      if (!result.is_counted) continue;
      TRY(AfterBatch());
      result.progress.started_micros = started;
      result.progress.duration_micros = clock_.NowMicros() - started;
      if (flow_.listener.on_progress) flow_.listener.on_progress(result.progress);
      return true;
    }
    return false;
  }

  // An idle stream spends no more than a fifth of its time on looking.
  [[nodiscard]] int64_t PollMicros() const {
    return source_->is_notified() ? 0 : std::max(kLeastPollMicros, 5 * discovery_micros_);
  }

  Status WaitUntil(int64_t time) {
    for (int64_t left = time - clock_.NowMicros(); left > 0; left = time - clock_.NowMicros()) {
      TRY(monitor_.CheckCancelled());
      clock_.SleepMicros(std::min(left, kWaitMicros));
    }
    if (source_->is_notified() && flow_.trigger.interval_micros == 0) TRY(source_->Wait(kWaitMicros));
    return monitor_.CheckCancelled();
  }

  Flow flow_;
  FlowContext context_;
  Clock& clock_ = context_.planning.env.clock;
  Monitor& monitor_ = context_.planning.monitor;
  Snapshot table_;
  std::unique_ptr<FlowSource> source_;
  std::function<Status()> check_privileges_;
  int64_t discovery_micros_ = 0;
};

}  // namespace

PlanContext FlowContext::BatchPlanning() const {
  PlanContext batch = planning.Fresh();
  batch.session.now_micros = planning.env.clock.NowMicros();
  return batch;
}

BatchTarget BatchTarget::ForStaging() const {
  return {transaction, ledger, {.schema_json = SchemaToJson({})}, {}, state};
}

Result<BatchTarget> OpenBatchTarget(const Flow& flow, const Transaction& transaction, const Snapshot& table) {
  TRY(CheckWritable(table));
  if (flow.check_table) TRY(flow.check_table(table));
  BatchTarget target{transaction, TRY(Ledger::Open(table)), flow.starts_over.value_or(table.metadata()),
                     flow.partition_by};
  if (flow.starts_over) target.ledger.StartOver();
  TRY(target.ledger.CheckKnown(flow.kind));
  target.state = target.ledger.StateOf(flow.id);
  return target;
}

Result<BatchResult> RunBatch(const FlowContext& context, const Snapshot& table, const BatchWriter& write) {
  const Flow& flow = context.flow;
  Transaction transaction(table.env(), table.location(), context.planning.monitor);
  BatchResult result;
  ExpectationCounts expectations;
  bool is_incremental = false;
  std::optional<SinkState> state;
  std::optional<SinkOutput> sunk;
  const ChangeBuilder build = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
    const BatchTarget target = TRY(OpenBatchTarget(flow, transaction, base));
    const BatchTarget for_rows = flow.changes ? TRY(TargetForChanges(target)) : target;
    std::optional<BatchOutput> batch = TRY(write(for_rows));
    if (!batch) return std::nullopt;
    state.emplace(context, target, *batch);
    TRY(RunStatefulQuery(*state, for_rows, *batch));
    TRY(ApplySink(*state, *batch, sunk.emplace()));
    TRY(state->Finish());
    Changes changes = std::move(sunk->changes);
    const bool has_effect =
        !changes.adds.empty() || !changes.removes.empty() || changes.metadata || !batch->written.rejects.empty();
    if (!batch->advances && !has_effect) return std::nullopt;
    result = {true, batch->is_counted, std::move(batch->progress), sunk->deleted_rows};
    result.progress.stream_id = flow.id;
    result.progress.batch_id = TRY(Record(flow, target, *batch, changes));
    result.progress.output_rows = sunk->written_rows;
    result.progress.rejected_rows = batch->written.CountRejects();
    expectations = batch->written.expectations;
    is_incremental = batch->is_incremental;
    return changes;
  };
  if (!TRY(transaction.Commit(table, build))) return BatchResult();
  if (FlowCounts* counts = flow.counts) {
    counts->batches += result.is_counted ? 1 : 0;
    counts->written_rows += result.progress.output_rows;
    counts->deleted_rows += result.deleted_rows;
    counts->rejected_rows += result.progress.rejected_rows;
    counts->expectations.Add(expectations);
    counts->is_incremental = is_incremental;
  }
  return result;
}

Status RunStream(const PlanContext& context, Engine& engine, const Snapshot& table, Flow flow,
                 const SourceOpener& open) {
  const SourceOpener open_input = [](const FlowContext& stream) -> Result<std::unique_ptr<FlowSource>> {
    const Input input = TRY(FindStreamInput(stream.planning, stream.flow.source, *stream.flow.query));
    return input.kind->open_stream(stream, input);
  };
  return StreamRunner(context, engine, std::move(flow), table).Run(open ? open : open_input);
}

Result<int64_t> CountBatches(const Snapshot& table, const std::string& stream_id) {
  return Json::parse(TRY(Ledger::Open(table)).StateOf(stream_id)).value("batches", int64_t{0});
}

}  // namespace lakeload
