#include "scheduler.h"

#include <algorithm>
#include <utility>

#include "api.h"

namespace lakeload {
namespace {

using std::chrono::seconds;

constexpr seconds kFirstRetry(5);
constexpr seconds kLatestRetry(15 * 60);

class Scheduler {
 public:
  Scheduler(const std::string& warehouse, Statements& statements, Records& records)
      : warehouse_(warehouse), statements_(statements), records_(records) {}

  void Look(const std::stop_token& stop) {
    for (auto& [table, state] : tables_) Collect(table, state);
    std::set<std::string> faults;
    const auto note = [&](const std::string& fault) { faults.insert(fault); };
    const Result<std::vector<DueRefresh>> due = Session::Open({warehouse_, note}).and_then([&](Session administrator) {
      const std::stop_callback cancel(stop, [&] { administrator.Cancel(); });
      return administrator.DueRefreshes(refreshed_micros_);
    });
    if (!due && !stop.stop_requested()) note(due.error().ToString());
    for (const std::string& fault : faults) {
      if (!told_faults_.contains(fault)) records_.Tell("Cannot look for schedules: " + fault);
    }
    told_faults_ = faults;
    if (!due) return;
    for (const DueRefresh& refresh : *due) {
      Table& state = tables_[refresh.table];
      if (state.running || WallClock::now() < state.not_before) continue;
      const Status started = Start(stop, refresh, state);
      if (stop.stop_requested()) return;
      if (!started) Postpone(refresh.table, state, started.error());
    }
  }

 private:
  struct Table {
    Statements::Handle running;
    WallClock::time_point started;
    WallClock::time_point not_before;
    seconds retry_after = kFirstRetry;
    // For TRIGGER ON UPDATE: the sources as they were before the last refresh.
    std::set<std::string> sources;
  };

  Status Start(const std::stop_token& stop, const DueRefresh& refresh, Table& state) {
    if (refresh.awaits_update) {
      const Result<bool> has_updates =
          Session::Open({.warehouse = warehouse_, .principal = refresh.owner}).and_then([&](Session owner) {
            const std::stop_callback cancel(stop, [&] { owner.Cancel(); });
            return owner.HasUpdates(refresh.table, state.sources);
          });
      if (!has_updates) return std::unexpected(has_updates.error());
      if (!*has_updates) return {};
    }
    const std::string sql = "REFRESH TABLE " + refresh.table;
    state.started = WallClock::now();
    return statements_.Submit({.principal = refresh.owner, .text = sql, .script = sql})
        .transform([&](Statements::Handle submitted) { state.running = std::move(submitted); });
  }

  void Collect(const std::string& table, Table& state) {
    if (!state.running) return;
    const StatementStatus status = statements_.Await(state.running);
    if (!status.has_ended()) return;
    state.running = nullptr;
    for (const std::string& notice : status.notices) records_.Tell(table + ": " + notice);
    if (status.state != StatementState::kSucceeded) {
      Postpone(table, state, status.error);
      return;
    }
    records_.Count("scheduled_refreshes_total", 1, R"(state="SUCCEEDED")");
    refreshed_micros_[table] = state.started.time_since_epoch() / std::chrono::microseconds(1);
    state.retry_after = kFirstRetry;
  }

  void Postpone(const std::string& table, Table& state, const Error& error) {
    records_.Count("scheduled_refreshes_total", 1, R"(state="FAILED")");
    records_.Tell("The refresh of " + table + " failed, and is tried again in " +
                  std::to_string(state.retry_after.count()) + " s: " + error.ToString());
    state.sources.clear();
    state.not_before = WallClock::now() + state.retry_after;
    state.retry_after = std::min(2 * state.retry_after, kLatestRetry);
  }

  const std::string& warehouse_;
  Statements& statements_;
  Records& records_;
  std::map<std::string, Table> tables_;
  // A refresh that finds nothing new leaves no commit to count from.
  std::map<std::string, int64_t> refreshed_micros_;
  std::set<std::string> told_faults_;
};

}  // namespace

void RunSchedules(const std::stop_token& stop, const std::string& warehouse, Statements& statements, Records& records) {
  Scheduler scheduler(warehouse, statements, records);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  while (!stop.stop_requested()) {
    const auto start = std::chrono::steady_clock::now();
    scheduler.Look(stop);
    // A look opens every table, so a large warehouse is looked at less often.
    const auto rest =
        std::clamp<std::chrono::nanoseconds>(20 * (std::chrono::steady_clock::now() - start), seconds(1), seconds(60));
    pause.wait_for(lock, stop, rest, [] { return false; });
  }
}

}  // namespace lakeload
