#include "formats/source/slices.h"

#include "formats/byte_stream.h"

namespace lakeload {
namespace {

// Opening a file and reading its header costs about as much as this many more bytes.
constexpr int64_t kFileOverheadBytes = 8 << 10;
// Less is not worth a thread and a data file of its own.
constexpr int64_t kLeastTaskBytes = 4 << 20;
constexpr int64_t kMostTaskBytes = 640 << 20;

}  // namespace

std::vector<Task> PlanTasks(std::span<const SourceFile* const> files, size_t workers, bool may_split) {
  int64_t total = 0;
  for (const SourceFile* file : files) total += file->size + kFileOverheadBytes;
  const auto threads = static_cast<int64_t>(workers);
  const int64_t rounds = (total / (kMostTaskBytes * threads)) + 1;
  const int64_t count = std::clamp<int64_t>(total / kLeastTaskBytes, 1, rounds * threads);
  std::vector<Task> tasks(static_cast<size_t>(count));
  const int64_t share = (total / count) + 1;
  int64_t assigned = 0;
  for (const SourceFile* file : files) {
    for (ByteRange range;; range = {.begin = range.end}) {
      const int64_t middle = assigned + (std::min(file->size - range.begin, kLeastTaskBytes / 4) / 2);
      const int64_t task = std::min(middle / share, count - 1);
      const int64_t room = ((task + 1) * share) - assigned;
      const bool splits = may_split && file->pinned() == nullptr && task < count - 1 &&
                          file->size - range.begin > room + (kLeastTaskBytes / 4);
      if (splits) range.end = range.begin + (((room / kBlockBytes) + 1) * kBlockBytes);
      assigned += tasks[task].emplace_back(file, range).Bytes();
      if (!splits) break;
    }
    assigned += kFileOverheadBytes;
  }
  std::erase_if(tasks, [](const Task& task) { return task.empty(); });
  return tasks;
}

}  // namespace lakeload
