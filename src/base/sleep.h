#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"
#include "base/monitor.h"

namespace lakeload {

/// Ends early, with an error, once the statement is cancelled.
inline Status SleepUnlessCancelled(Clock& clock, const Monitor& monitor, int64_t micros) {
  constexpr int64_t kStepMicros = 50'000;
  for (; micros > 0 && !monitor.cancelled; micros -= kStepMicros) clock.SleepMicros(std::min(micros, kStepMicros));
  return monitor.CheckCancelled();
}

}  // namespace lakeload
