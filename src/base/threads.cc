#include "base/threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <future>
#include <string_view>
#include <vector>

#include "base/cgroup.h"

namespace lakeload {

size_t WorkerCount() {
  if (const char* setting = std::getenv("LAKELOAD_THREADS")) {
    const std::string_view text = setting;
    size_t count = 0;
    std::from_chars(text.begin(), text.end(), count);
    if (count > 0) return count;
  }
  static const int64_t kQuota = CgroupCores().value_or(CPU_SETSIZE);
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return static_cast<size_t>(std::min<int64_t>(CPU_COUNT(&cores), kQuota));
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
