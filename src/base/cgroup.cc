#include "base/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "base/text.h"

namespace lakeload {
namespace {

// The folders of the process's group and of all above it. A container may see only the topmost, as its own.
std::vector<std::string> FoldersOf(std::string_view controller) {
  std::vector<std::string> folders;
  std::ifstream groups("/proc/self/cgroup");
  // `4:cpu,cpuacct:/path`. The line of v2 names no controller.
  for (std::string id, names, path;
       std::getline(groups, id, ':') && std::getline(groups, names, ':') && std::getline(groups, path);) {
    if (!names.empty() && !std::ranges::contains(Split(names, ','), controller)) continue;
    std::string folder = names.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + std::string(controller);
    folders.push_back(folder);
    for (const std::string_view step : Split(path, '/')) {
      if (!step.empty()) folders.push_back(folder.append("/").append(step));
    }
  }
  return folders;
}

// The number at this place in the file. "No limit" is spelled `max` or -1, and gives 0 or less, as a missing file does.
int64_t NumberIn(const std::string& path, int place = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  for (int i = 0; i <= place; ++i) file >> number;
  return number;
}

void Lower(std::optional<int64_t>& least, int64_t limit) {
  if (limit > 0) least = std::min(limit, least.value_or(limit));
}

}  // namespace

std::optional<int64_t> CgroupMemoryBytes() {
  std::optional<int64_t> least;
  for (const std::string& folder : FoldersOf("memory")) {
    for (const char* name : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"})
      Lower(least, NumberIn(folder + name));
  }
  return least;
}

std::optional<int64_t> CgroupCores() {
  std::optional<int64_t> least;
  const auto add = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0) Lower(least, (quota + period - 1) / period);
  };
  for (const std::string& folder : FoldersOf("cpu")) {
    add(NumberIn(folder + "/cpu.max"), NumberIn(folder + "/cpu.max", 1));
    add(NumberIn(folder + "/cpu.cfs_quota_us"), NumberIn(folder + "/cpu.cfs_period_us"));
  }
  return least;
}

}  // namespace lakeload
