#include "flow/stream.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ledger/ledger.h"
#include "plan/inputs.h"

namespace lakeload {
namespace {

// How soon a waiting stream notices that it was cancelled.
constexpr int64_t kWaitMicros = 50'000;
constexpr int64_t kLeastPollMicros = 250'000;

class StreamRunner {
 public:
  StreamRunner(const FlowContext& context, FlowSource& source, Snapshot table)
      : request_(context.request),
        clock_(context.planning.env.clock),
        monitor_(context.planning.monitor),
        resolver_(context.planning.resolver),
        source_(source),
        table_(std::move(table)) {}

  Status Run() {
    const Trigger& trigger = request_.trigger;
    int64_t started = clock_.NowMicros();
    TRY(Discover());
    check_privileges_ = resolver_.RecheckPrivileges();
    if (request_.listener.on_start) request_.listener.on_start(request_.id);
    resolver_.RecordLineage(started, monitor_);
    TRY(AfterBatch());
    if (trigger.kind == Trigger::Kind::kOnce || request_.starts_over) return Batch(false).transform([](bool) {});
    while (true) {
      if (TRY(Batch(true)) && (trigger.kind == Trigger::Kind::kAvailableNow || trigger.interval_micros == 0)) continue;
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
    TRY(source_.Discover(table_));
    discovery_micros_ = clock_.NowMicros() - started;
    return {};
  }

  Status AfterBatch() const { return request_.after_batch ? request_.after_batch(table_) : Status(); }

  Result<bool> Batch(bool is_limited) {
    TRY(monitor_.CheckCancelled());
    TRY(check_privileges_());
    const int64_t started = clock_.NowMicros();
    std::optional<StreamProgress> progress = TRY(source_.LoadBatch(table_, is_limited));
    monitor_.bytes_total = 0;
    monitor_.bytes_done = 0;
    if (!progress) return false;
    table_ = TRY(table_.Refresh());
    TRY(AfterBatch());
    if (request_.after_batch) table_ = TRY(table_.Refresh());
    progress->stream_id = request_.id;
    progress->started_micros = started;
    progress->duration_micros = clock_.NowMicros() - started;
    if (request_.listener.on_progress) request_.listener.on_progress(*progress);
    return true;
  }

  // An idle stream spends no more than a fifth of its time on looking.
  [[nodiscard]] int64_t PollMicros() const {
    return source_.is_notified() ? 0 : std::max(kLeastPollMicros, 5 * discovery_micros_);
  }

  Status WaitUntil(int64_t time) {
    for (int64_t left = time - clock_.NowMicros(); left > 0; left = time - clock_.NowMicros()) {
      TRY(monitor_.CheckCancelled());
      clock_.SleepMicros(std::min(left, kWaitMicros));
    }
    if (source_.is_notified() && request_.trigger.interval_micros == 0) TRY(source_.Wait(kWaitMicros));
    return monitor_.CheckCancelled();
  }

  const Flow& request_;
  Clock& clock_;
  Monitor& monitor_;
  const Resolver& resolver_;
  FlowSource& source_;
  Snapshot table_;
  std::function<Status()> check_privileges_;
  int64_t discovery_micros_ = 0;
};

}  // namespace

PlanContext FlowContext::BatchPlanning() const {
  PlanContext batch = planning.Fresh();
  batch.session.now_micros = planning.env.clock.NowMicros();
  return batch;
}

Status CheckStillCurrent(const Flow& request, const Snapshot& table) {
  if (request.check_table) TRY(request.check_table(table));
  const Properties& properties = table.metadata().configuration;
  const auto current = properties.find(std::string(kStreamIdProperty));
  if (request.starts_over || current == properties.end() || current->second == request.id) return {};
  return Fail("DELTA_CONCURRENT_WRITE", "The table at {} belongs to another stream, as after a full refresh.",
              table.location());
}

void NameAsBatch(Changes& changes, const std::string& stream_id, int64_t batch_id, bool starts_over) {
  changes.operation = "STREAMING UPDATE";
  changes.parameters = {{"outputMode", starts_over ? "Complete" : "Append"},
                        {"queryId", stream_id},
                        {"epochId", std::to_string(batch_id)}};
}

Result<int64_t> CountBatches(const Snapshot& table, const std::string& stream_id) {
  return nlohmann::json::parse(TRY(Ledger::Open(table)).StateOf(stream_id)).value("batches", int64_t{0});
}

Status RunStream(const FlowContext& context, FlowSource& source, const Snapshot& table) {
  return StreamRunner(context, source, table).Run();
}

Status RunStream(const PlanContext& context, Engine& engine, const Snapshot& table, const Flow& request) {
  const FlowContext stream{context, engine, request};
  const Input input = TRY(FindStreamInput(context, request.source, *request.query));
  const std::unique_ptr<FlowSource> source = TRY(input.kind->open_stream(stream, input));
  return RunStream(stream, *source, table);
}

}  // namespace lakeload
