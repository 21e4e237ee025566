#pragma once

#include <memory>

#include "flow/shaper.h"
#include "ledger/ledger.h"
#include "ledger/rejects.h"
#include "table/table_writer.h"
#include "table/transaction.h"

namespace lakeload {

/// What tasks have written. It is plain data, so that it can come back from an executor.
struct TaskOutput {
  /// Without those that an expectation dropped.
  int64_t rows = 0;
  ExpectationCounts expectations;
  std::vector<AddFile> files;
  std::vector<RejectFile> rejects;

  void Add(const TaskOutput& other);
  [[nodiscard]] int64_t CountRejects() const;
  /// Makes the transaction the owner of all its files.
  void HandTo(Transaction::Files& owner, const std::string& table_location) const;
};

/// The second half of any source's task: it shapes the batches that the task reads, and writes them as data files, and
/// what does not fit, or is dropped by an expectation, as rejects. One that is destroyed before Finish succeeds deletes
/// its files.
class TaskWriter {
 public:
  /// Fills in the path, line and record of a row of the last batch.
  using RowTracer = std::function<Status(int64_t row, Reject& reject)>;

  /// The arguments must outlive it.
  TaskWriter(Env env, const WritePlan& plan, const TableTarget& target) : env_(env), plan_(plan), target_(target) {}
  /// With `writer`, the rows go there and not into data files.
  Status Open(Engine& engine, std::unique_ptr<TableWriter> writer = nullptr);

  /// If a row of `batch` causes the error, `failed_row` is set to it.
  Status Write(const BatchPtr& batch, int64_t& failed_row, const RowTracer& trace = {},
               const CopiedRowGroup* copied = nullptr);
  /// For a record that the reader could not make a row of.
  Status AddReject(const Reject& reject) { return rejects_.Add(reject); }
  Result<TaskOutput> Finish();

  Shaper& shaper() { return shaper_.value(); }
  [[nodiscard]] const TableWriter& table_writer() const { return *writer_; }

 private:
  [[nodiscard]] std::string RecordOf(const arrow::RecordBatch& batch, int64_t row) const;

  Env env_;
  const WritePlan& plan_;
  const TableTarget& target_;
  RejectWriter rejects_{env_.storage, target_.location};
  std::optional<Shaper> shaper_;
  BatchFill fill_;
  BatchExpectations expect_;
  ExpectationCounts expectations_;
  std::unique_ptr<TableWriter> writer_;
  int64_t rows_ = 0;
};

/// The `record` of each of the table's rejects that has this path.
Result<std::set<std::string>> RejectedRecords(const Ledger& ledger, const std::string& path);
/// Tells users how many records of these files or sources have become rejects, if any have.
void NoticeRejects(const Monitor& monitor, int64_t count, std::vector<std::string> paths);

}  // namespace lakeload
