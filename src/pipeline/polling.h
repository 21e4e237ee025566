#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "commands/session/state.h"

// What the scheduler and jobs share: looking at the warehouse, sleeping and backing off, all until a stop is requested.

namespace lakeload {

using Timer = std::chrono::steady_clock;

/// Runs `look`, which gives a Result with a value, as a statement of the session. A request to stop cancels it.
template <typename Look, typename Outcome = std::invoke_result_t<Look, const CommandContext&>>
Outcome RunLook(const std::stop_token& stop, SessionState& session, const Look& look) {
  const std::stop_callback cancel(stop, [&] { session.monitor.cancelled = true; });
  Outcome outcome;
  TRY(session.AsStatement([&](const CommandContext& context) {
    outcome = look(context);
    return Status();
  }));
  return outcome;
}

/// False, and at once, if a stop is requested.
inline bool SleepUntil(const std::stop_token& stop, Timer::time_point time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

/// The pauses between the attempts at something that keeps failing. Each is twice the last, up to `longest`.
struct Backoff {
  std::chrono::milliseconds next;
  std::chrono::milliseconds longest;

  std::chrono::milliseconds Take() { return std::exchange(next, std::min(2 * next, longest)); }
};

}  // namespace lakeload
