#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace lakeload {

struct Arrivals {
  /// Of files and folders, which may be gone again. One may be named more than once.
  std::vector<std::string> paths;
  /// Some events were lost, so only a listing tells what is there.
  bool is_incomplete = false;
};

/// Tells of new files without a listing. Not thread-safe.
class FileEvents {
 public:
  virtual ~FileEvents() = default;

  /// To be called for each folder before it is listed.
  virtual Status Watch(const std::string& folder) = 0;
  /// What has arrived since the last call. Does not wait.
  virtual Result<Arrivals> Take() = 0;
  /// Returns when there is something to take, and after this time at the latest.
  virtual Status Wait(int64_t micros) = 0;
};

/// By inotify.
Result<std::unique_ptr<FileEvents>> LocalFileEvents();

}  // namespace lakeload
