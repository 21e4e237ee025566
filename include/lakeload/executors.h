#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lakeload/result.h"

namespace lakeload {

/// Other processes that run the tasks of loads, and see the same sources and tables. Sessions call it from any thread.
class Executors {
 public:
  virtual ~Executors() = default;

  /// How many tasks can run at once.
  virtual Result<size_t> Slots() = 0;
  /// Has RunExecutorTask called for each task, any number of times, and gives one of its replies for each, in order.
  /// It should give up soon after `is_cancelled` holds. `load` may hold credentials, so it belongs in no log.
  virtual Result<std::vector<std::string>> Run(const std::string& load, std::vector<std::string> tasks,
                                               const std::function<bool()>& is_cancelled) = 0;
};

/// Writes the task's data files, and commits nothing. The reply tells of failures too.
std::string RunExecutorTask(std::string_view load, std::string_view task);

}  // namespace lakeload
