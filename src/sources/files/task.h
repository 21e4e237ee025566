#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "flow/task_writer.h"
#include "formats/source/slices.h"
#include "formats/source/source_reader.h"
#include "sources/files/planning/load_plan.h"

namespace lakeload {

/// What all tasks of one load share.
struct TaskContext {
  Env env;
  Engine& engine;
  LoadPlan plan;
  TableTarget target;
  /// For VALIDATE: the number of records to check, in place of writing them.
  std::optional<int64_t> validate_rows;
};

inline constexpr size_t kPreviewRows = 50;

struct SliceResult {
  ReadSummary summary;
  SourceReader::Counts counts;
  uint64_t fingerprint = 0;
  /// The file is still being written or, with `corruption`, is corrupt and may be passed over.
  bool left_out = false;
  std::optional<std::string> corruption;
  /// As in PartCursor.
  std::optional<std::vector<FilePart>> parts;
};

struct TaskResult {
  /// One for each slice that was started.
  std::vector<SliceResult> slices;
  TaskOutput output;
  /// The path of a file under badRecordsPath.
  std::optional<std::string> bad_records;
  /// For VALIDATE: the first rows.
  std::vector<Row> preview;
  /// There are no files then.
  std::optional<Error> error;
  /// The task gave up, as it was told to or because a file was left out after some of its rows were written.
  bool interrupted = false;

  /// Makes the transaction the owner of all its files.
  void HandTo(Transaction::Files& owner, const std::string& table_location) const;
};

/// `advance` is told of the source bytes that were read, and stops the task by returning false.
TaskResult RunTask(const TaskContext& context, const Task& task, const std::function<bool(int64_t)>& advance);

}  // namespace lakeload
