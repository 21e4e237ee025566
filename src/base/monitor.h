#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "base/error.h"

namespace lakeload {

/// What a running statement shares with whoever watches it. Thread-safe.
struct Monitor {
  /// May be set from a signal handler.
  std::atomic<bool> cancelled = false;
  /// Source bytes of the current load.
  std::atomic<int64_t> bytes_total = 0;
  std::atomic<int64_t> bytes_done = 0;
  /// Receives what users should know although the statement succeeds. Called on the statement's own thread.
  std::function<void(const std::string&)> on_notice;

  void Notice(const std::string& text) const {
    if (on_notice) on_notice(text);
  }

  [[nodiscard]] Status CheckCancelled() const {
    if (cancelled)
      return Fail({"CANCELLED", ErrorKind::kCancelled}, "The statement was cancelled, and changed nothing.");
    return {};
  }
};

}  // namespace lakeload
