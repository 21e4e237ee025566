#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "lakeload/session.h"

// Work that starts by itself: the refreshes of tables that have a schedule, and jobs.

namespace lakeload {

/// Gives nothing while a refresh runs, and then its outcome. It is not called again after that.
using RefreshPoll = std::function<std::optional<Status>()>;

/// How a host runs refreshes and hears of them. All three are needed, and are called on the scheduler's thread.
struct SchedulerHost {
  /// Starts `sql`, which refreshes the table, with the owner's privileges. Other tables wait until this returns.
  std::function<Result<RefreshPoll>(const std::string& table, const std::string& owner, const std::string& sql)> start;
  /// A refresh has ended, or could not start.
  std::function<void(const std::string& table, const Status& outcome)> on_end;
  /// What an operator should know, such as why a refresh failed and when it is tried again.
  std::function<void(const std::string& text)> on_notice;
};

/// Refreshes each streaming table, materialized view and ingestion pipeline of the warehouse when its schedule calls
/// for it, until `stop`. Refreshes that the host is running by then are left to it. Continuous pipelines run on threads
/// of the scheduler's own.
void RunSchedules(const std::stop_token& stop, const std::string& warehouse, const SchedulerHost& host);

/// With neither trigger, a job runs once.
struct JobOptions {
  /// Runs whenever there are new or changed files under this path, which need not exist yet.
  std::optional<std::string> arrival_path;
  /// Runs now, and then once in each period.
  std::optional<std::chrono::milliseconds> period;
  /// How often a failed run starts again. -1 for no limit.
  int retries = 0;

  [[nodiscard]] bool repeats() const { return arrival_path || period; }
};

/// Calls `attempt`, which says whether it succeeded, as the job's trigger and retries demand. A job with a trigger
/// outlives its failed runs, and goes on until `stop`. Files are looked for in a session with the options `watcher`,
/// whose `on_notice` also hears of retries and faults. False if the one run failed, or the first look for files did.
bool RunJob(const std::stop_token& stop, const JobOptions& job, const SessionOptions& watcher,
            const std::function<bool()>& attempt);

}  // namespace lakeload
