#include "base/threads.h"

#include <uv.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <future>
#include <string_view>
#include <vector>

namespace lakeload {

size_t WorkerCount() {
  if (const char* setting = std::getenv("LAKELOAD_THREADS")) {
    const std::string_view text = setting;
    size_t count = 0;
    std::from_chars(text.begin(), text.end(), count);
    if (count > 0) return count;
  }
  // The cores of the affinity mask, or a cgroup's CPU quota if that is less.
  static const size_t kCores = uv_available_parallelism();
  return kCores;
}

void ParallelFor(size_t count, const std::function<void(size_t)>& body, size_t threads) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) body(index);
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < std::min(count, threads); ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace lakeload
