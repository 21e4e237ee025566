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

/// What was read from each file. It is valid until the tasks change.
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

/// The tasks of one batch of files, and what they have written. After a lost race the batch may hold other files, and
/// then only the tasks concerned run again.
class TaskSet {
 public:
  /// With `shipped`, the tasks run on the engine's executors. The transaction must outlast each call of WriteExactly.
  TaskSet(TaskContext context, std::optional<PlanInputs> shipped, const Transaction& transaction, Monitor& monitor)
      : context_(std::move(context)), shipped_(std::move(shipped)), transaction_(transaction), monitor_(monitor) {}

  /// Writes data files for exactly `files`. Reruns a task only if it holds a file that is not among them. Adds the
  /// files that it had to skip to `left_out`. Where the query allows, `corrections` get data files of their own.
  Status WriteExactly(std::span<const SourceFile* const> files, const std::set<const SourceFile*>& corrections,
                      LeftOutFiles& left_out);

  [[nodiscard]] const LoadPlan& plan() const { return context_.plan; }
  [[nodiscard]] const TableTarget& target() const { return context_.target; }
  /// For VALIDATE.
  [[nodiscard]] std::vector<Row> Preview() const;
  [[nodiscard]] FileResults Results() const;
  [[nodiscard]] TaskOutput Output(bool of_corrections) const;

 private:
  friend class FileResults;

  struct Job {
    Task task;
    bool has_corrections = false;
    std::optional<TaskResult> result;
    std::unique_ptr<Transaction::Files> written;
    // A load may have a million files. So where the rows and the fingerprint are all there is to say of each slice,
    // they go here, and `result` keeps only its first and last slice, to be compared with the neighbouring jobs.
    std::vector<std::pair<int64_t, uint64_t>> plain_slices;

    void Discard() {
      result.reset();
      written.reset();
    }
  };

  void Finish(Job& job, TaskResult result) const;
  void RemoveSources(const std::function<bool(const SourceFile*)>& is_unwanted);
  Status RunPending();
  Status RunOnThreads(std::span<Job* const> pending);
  Status RunOnExecutors(std::span<Job* const> pending);
  void RemoveLeftOut(LeftOutFiles& left_out);
  Status CheckResults();

  TaskContext context_;
  std::optional<PlanInputs> shipped_;
  const Transaction& transaction_;
  Monitor& monitor_;
  // The slices of a split file are in consecutive jobs.
  std::vector<Job> jobs_;
};

}  // namespace lakeload
