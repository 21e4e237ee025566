#include "lakeload/scheduler.h"
#include "pipeline/polling.h"
#include "sources/files/arrivals.h"

namespace lakeload {
namespace {

using namespace std::chrono_literals;

struct Job {
  const std::stop_token& stop;
  const JobOptions& options;
  const SessionOptions& watcher;
  const std::function<bool()>& attempt;

  void Notice(const std::string& text) const {
    if (watcher.on_notice) watcher.on_notice(text);
  }

  [[nodiscard]] bool RunWithRetries() const {
    const int retries = options.retries;
    Backoff pauses{250ms, 1min};
    for (int64_t retry = 1; !attempt(); ++retry) {
      if ((retries >= 0 && retry > retries) || !SleepUntil(stop, Timer::now() + pauses.Take())) return false;
      Notice(Format("The run failed. Retry {}{}.", retry, retries < 0 ? "" : Format(" of {}", retries)));
    }
    return true;
  }

  // Periods that begin during a run are left out.
  void RunPeriodically(std::chrono::milliseconds period) const {
    for (Timer::time_point due = Timer::now(); SleepUntil(stop, due);
         due += ((Timer::now() - due) / period + 1) * period)
      std::ignore = RunWithRetries();
  }

  // The files are noted before a run, so that one which lands during it starts the next.
  [[nodiscard]] bool RunOnArrival(const std::string& path) const {
    const Result<std::unique_ptr<SessionState>> session = SessionState::Open(watcher);
    if (!session) {
      Notice(session.error().ToString());
      return false;
    }
    SourceMarks seen;
    std::string last_fault;
    for (bool is_first = true;; is_first = false) {
      const Timer::time_point started = Timer::now();
      const Result<bool> arrived = RunLook(stop, **session, [&](const CommandContext& context) -> Result<bool> {
        const SourceMarks before = std::exchange(seen, TRY(MarkFinishedFiles(context.planning, path, {}, seen)));
        return !std::ranges::includes(before, seen);
      });
      if (stop.stop_requested()) return true;
      const std::string fault = arrived ? "" : arrived.error().ToString();
      if (!arrived && fault != last_fault) Notice(fault);
      if (!arrived && is_first) return false;
      last_fault = fault;
      // Looking takes no more than a fifth of the time.
      const Timer::time_point next = started + std::max<Timer::duration>(250ms, 5 * (Timer::now() - started));
      if (arrived == true) std::ignore = RunWithRetries();
      if (!SleepUntil(stop, next)) return true;
    }
  }
};

}  // namespace

bool RunJob(const std::stop_token& stop, const JobOptions& job, const SessionOptions& watcher,
            const std::function<bool()>& attempt) {
  const Job runner{stop, job, watcher, attempt};
  if (job.arrival_path) return runner.RunOnArrival(*job.arrival_path);
  if (!job.period) return runner.RunWithRetries();
  runner.RunPeriodically(*job.period);
  return true;
}

}  // namespace lakeload
