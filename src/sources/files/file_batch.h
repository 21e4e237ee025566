#pragma once

#include "ledger/load_index.h"
#include "sources/files/load.h"
#include "sources/files/stream/stream_schema.h"
#include "sources/files/task_set.h"

namespace lakeload {

/// By their paths, the files that a stream has to keep in mind after a batch.
struct FileOutcomes {
  /// Not loaded, as they are still being written.
  std::set<std::string> unsettled;
  /// Not loaded, as they are corrupt or have changed.
  std::set<std::string> passed_over;
  /// The paths that loaded files have left.
  std::set<std::string> freed;
};

/// One batch of files, for COPY INTO or a stream. It finds out which of them the table lacks, and writes their rows.
class FileBatch {
 public:
  struct OfStream {
    /// If set, it settles the files' columns, where a survey of the files would.
    StreamSchema* schema = nullptr;
    /// The files are only recorded, and there is a commit even without any.
    bool only_marks = false;
    /// Files that are still being written need no notice.
    bool retries_soon = false;
  };

  /// All references must outlive the batch. With `validate_rows`, it only checks so many records.
  FileBatch(const FlowContext& context, const LoadRequest& request, std::optional<int64_t> validate_rows = {})
      : planning_(context.planning), context_(context), request_(request), validate_rows_(validate_rows) {}
  /// Of files that a stream has found.
  FileBatch(const FlowContext& context, const LoadRequest& request, std::vector<SourceFile> files, LoadIndex& index,
            OfStream stream)
      : planning_(context.BatchPlanning()),
        context_(context),
        request_(request),
        stream_(stream),
        index_(&index),
        files_(std::move(files)) {}
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;

  /// Makes it the batch of all that the request selects.
  Status List(const Snapshot& table);
  /// As a BatchWriter.
  Result<std::optional<BatchOutput>> Write(const BatchTarget& target);
  /// For VALIDATE, in place of Write.
  Result<LoadPreview> Preview(const BatchTarget& target);
  /// Gives the notices, once the batch has committed.
  FileOutcomes Report(const BatchResult& result);

  [[nodiscard]] const std::vector<SourceFile>& files() const { return files_; }
  [[nodiscard]] int64_t CountCorruptFiles() const;

 private:
  Status RecognizeFiles(const Ledger& ledger);
  Status CatchUp(const BatchTarget& target);
  Status WriteRows(const BatchTarget& target);
  Status Plan(const BatchTarget& target, std::span<const SourceFile* const> pending);
  [[nodiscard]] LedgerEntry EntryOf(const KnownFile& known, const std::string& path_column) const;
  void ReportTwins();

  SourceFile& Own(const SourceFile* file) { return files_[file - files_.data()]; }
  [[nodiscard]] const std::string& ListedPath(const KnownFile& known) const;
  [[nodiscard]] bool IsDue(const KnownFile& known) const { return request_.Takes(known) && !stream_.only_marks; }
  [[nodiscard]] bool GetsEntry(const KnownFile& known) const;
  [[nodiscard]] bool HadNoNewPart(const KnownFile& known, const FileResult& read) const {
    return request_.Extends(known) && read.parts && read.parts->empty();
  }

  const PlanContext planning_;
  const FlowContext& context_;
  Monitor& monitor_ = planning_.monitor;
  const LoadRequest& request_;
  OfStream stream_;
  std::optional<int64_t> validate_rows_;
  std::optional<LoadIndex> own_index_;
  LoadIndex* index_ = nullptr;
  std::vector<SourceFile> files_;
  SurveyDepth depth_ = SurveyDepth::kSample;
  LeftOutFiles left_out_;

  // The table's when the tasks were planned, and the same with the columns that they add.
  Metadata planned_for_;
  Schema schema_;
  Metadata evolved_;
  std::optional<TaskSet> tasks_;

  // Of the latest attempt to commit.
  std::optional<Ledger> ledger_;
  std::vector<KnownFile> known_;
  FileResults results_;
  std::set<const SourceFile*> corrections_;
  // Of the files whose `shown` has become the path of their earlier rows.
  std::map<const SourceFile*, std::string> listed_paths_;
};

}  // namespace lakeload
