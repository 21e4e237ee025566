#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include <set>
#include "base/monitor.h"
#include "sources/files/executors/shipment.h"
#include "sources/files/task.h"

namespace lakeload {

/// What was read from one file.
struct FileResult {
  int64_t rows = 0;
  int64_t rejects = 0;
  int64_t empty_rows = 0;
  std::vector<std::string> notes;
  uint64_t fingerprint = 0;
  /// As in PartCursor.
  std::optional<std::vector<FilePart>> parts;
};

class TaskSet;

/// What was read from each file. It lasts until the work changes.
class FileResults {
 public:
  /// Nothing for a file that was not read.
  [[nodiscard]] std::optional<FileResult> Of(const SourceFile* file) const;

 private:
  friend class TaskSet;

  struct Place {
    const SourceFile* file = nullptr;
    uint32_t job = 0;
    uint32_t slice = 0;
  };

  const TaskSet* tasks_ = nullptr;
  // Sorted by file.
  std::vector<Place> places_;
};

/// Files that a load does not take: each is still being written, or has the error that shows it to be corrupt.
using LeftOutFiles = std::map<const SourceFile*, std::optional<std::string>>;

/// The data files of a load that is not committed yet, kept in step with the source files that it should hold.
/// Unless Keep is called, they are deleted in the end.
class TaskSet {
 public:
  /// With `shipped`, the tasks run on the engine's executors.
  TaskSet(TaskContext context, std::optional<PlanInputs> shipped, Monitor& monitor)
      : context_(std::move(context)), shipped_(std::move(shipped)), monitor_(monitor) {}
  TaskSet(const TaskSet&) = delete;
  TaskSet& operator=(const TaskSet&) = delete;
  ~TaskSet();

  /// Makes the data files hold exactly these sources, redoing only the tasks that hold others, and but for those that
  /// it adds to `left_out`. The `corrections` among them share no data file with the others, where the query allows.
  Status WriteExactly(std::span<const SourceFile* const> files, const std::set<const SourceFile*>& corrections,
                      LeftOutFiles& left_out);

  [[nodiscard]] const LoadPlan& plan() const { return context_.plan; }
  /// In the order of their files.
  [[nodiscard]] std::vector<const TaskResult*> TaskResults() const;
  [[nodiscard]] FileResults Results() const;
  [[nodiscard]] std::vector<AddFile> DataFiles(bool with_corrections) const;
  void Keep() { jobs_.clear(); }

 private:
  friend class FileResults;

  struct Job {
    Task task;
    bool has_corrections = false;
    std::optional<TaskResult> result;
    // The rows and the fingerprint of each slice, if there is no more to say of any. A load may have a million files,
    // so the result then keeps only its first and last slice, which have to meet those of other jobs.
    std::vector<std::pair<int64_t, uint64_t>> plain_slices;

    void Finish(TaskResult given);
  };

  void Discard(Job& job);
  void RemoveSources(const std::function<bool(const SourceFile*)>& is_unwanted);
  Status RunPending();
  Status RunOnThreads(std::span<Job* const> pending);
  Status RunOnExecutors(std::span<Job* const> pending);
  void RemoveLeftOut(LeftOutFiles& left_out);
  Status CheckResults();

  TaskContext context_;
  std::optional<PlanInputs> shipped_;
  Monitor& monitor_;
  // The slices of a split file are in consecutive jobs.
  std::vector<Job> jobs_;
};

}  // namespace lakeload
