#include "job.h"

#include <algorithm>
#include <thread>

#include "signals.h"

namespace lakeload {
namespace {

using Timer = std::chrono::steady_clock;
using namespace std::chrono_literals;

// False if a signal has asked to stop.
bool WaitUntil(Timer::time_point time) {
  while (!CancelOnSignal::AskedToStop() && Timer::now() < time)
    std::this_thread::sleep_until(std::min<Timer::time_point>(time, Timer::now() + 50ms));
  return !CancelOnSignal::AskedToStop();
}

bool RunWithRetries(int retries, StatusLine& status, const std::function<bool()>& attempt) {
  std::chrono::milliseconds pause = 250ms;
  for (int64_t retry = 1; !attempt(); ++retry) {
    if ((retries >= 0 && retry > retries) || !WaitUntil(Timer::now() + pause)) return false;
    status.Print("The run failed. Retry " + std::to_string(retry) +
                 (retries < 0 ? "" : " of " + std::to_string(retries)) + ".");
    pause = std::min<std::chrono::milliseconds>(2 * pause, 1min);
  }
  return true;
}

// The files are noted before a run, so that one which lands during it starts the next.
int RunOnArrival(const std::string& path, Session& watcher, StatusLine& status, const std::function<bool()>& run) {
  std::set<std::string> seen;
  std::optional<std::string> last_error;
  for (bool is_first = true;; is_first = false) {
    const Timer::time_point started = Timer::now();
    const Result<bool> arrived = watcher.HasArrivals(path, seen);
    if (CancelOnSignal::AskedToStop()) return 0;
    const std::optional<std::string> error = arrived ? std::nullopt : std::optional(arrived.error().ToString());
    if (error && error != last_error) status.Print(*error);
    if (error && is_first) return kExitFailed;
    last_error = error;
    // Looking takes no more than a fifth of the time.
    const Timer::time_point next = started + std::max<Timer::duration>(250ms, 5 * (Timer::now() - started));
    if (arrived == true) run();
    if (!WaitUntil(next)) return 0;
  }
}

}  // namespace

int RunJob(const JobOptions& job, Session& watcher, StatusLine& status, const std::function<bool()>& attempt) {
  const CancelOnSignal cancel(watcher);
  const auto run = [&] { return RunWithRetries(job.retries, status, attempt); };
  if (job.arrival_path) return RunOnArrival(*job.arrival_path, watcher, status, run);
  if (!job.period) return run() ? 0 : kExitFailed;
  // The times that pass during a run are left out.
  for (Timer::time_point due = Timer::now(); WaitUntil(due);
       due += ((Timer::now() - due) / *job.period + 1) * *job.period)
    run();
  return 0;
}

}  // namespace lakeload
