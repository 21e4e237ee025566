#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/monitor.h"

namespace lakeload {

/// Memory that loads and queries share. Each takes a share before it starts, and keeps within it by spilling or by
/// using fewer threads. Thread-safe.
///
/// A share is half of what is free, or a quarter once there are others, so that some is left for later work. Work that
/// cannot get the least that it needs waits, in the order of arrival. A session or a thread that holds a share never
/// waits for another, as it could be waiting for itself: it overdraws the budget instead.
class MemoryBudget {
 public:
  /// The bytes that were granted. They return to the budget with the last copy.
  using Share = std::shared_ptr<const int64_t>;

  /// `LAKELOAD_MEMORY`, else 80% of the machine's memory or of the process's limit, such as a cgroup's.
  static Result<MemoryBudget*> OfProcess();
  explicit MemoryBudget(int64_t total_bytes) : total_bytes_(total_bytes), free_bytes_(total_bytes) {}

  [[nodiscard]] int64_t total_bytes() const { return total_bytes_; }
  /// Gives between `least` and `most` bytes, but never over the total. Fails only if the session is cancelled.
  Result<Share> Take(int64_t least, int64_t most, const Monitor& session);
  /// For a part of work that is already running.
  Share TakeWithoutWaiting(int64_t least, int64_t most);

 private:
  struct Holder {
    const Monitor* session = nullptr;
    std::thread::id thread;
    int64_t bytes = 0;
  };

  Share Grant(int64_t least, int64_t most, const Monitor* session);

  const int64_t total_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t free_bytes_;
  std::list<Holder> holders_;
  std::list<const Monitor*> waiting_;
};

/// The size in an environment variable, such as `2GB` or `1.5 GiB`. Nothing if it is not set.
Result<std::optional<int64_t>> MemorySetting(const char* name);

}  // namespace lakeload
