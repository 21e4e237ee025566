#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <set>
#include "formats/source/bad_record_handler.h"

namespace lakeload {

class ChunkSource;
struct ChunkCopyOptions;
struct CopiedRowGroup;

/// The class of the error for a record that would be set aside, while some of its values are in copied chunks.
inline constexpr ErrorClass kNeedsDecoding{"NEEDS_DECODING", ErrorKind::kNeedsDecoding};

/// The type of `_metadata`.
const DataType& MetadataType();

/// What a FileReader's batches become: without bad records, and with the columns that are not in the file. The same for
/// all formats.
class SourceReader {
 public:
  struct Counts {
    int64_t rows = 0;
    int64_t rejects = 0;
  };

  /// The request must outlive the reader.
  SourceReader(const ReadRequest& request, RejectHandler reject);

  /// Before the first file. The options must outlive the reader.
  void OfferChunks(const ChunkCopyOptions& copy_options) { copy_options_ = &copy_options; }
  /// Tells which rows of a batch a WHERE keeps. The others need not fit, unless `reads` names the column.
  struct RowFilter {
    std::vector<std::string> reads;
    std::function<Result<std::vector<int64_t>>(const BatchPtr&)> kept_rows;
  };
  void ExcuseRowsOutside(RowFilter filter) { filter_ = std::move(filter); }
  /// As in ChunkSource.
  [[nodiscard]] const CopiedRowGroup* copied() const;

  /// The files must outlive their use.
  Status Start(const SourceFile& source, InputFile& file, const ByteRange& range);
  /// Null at the end of the range, and perhaps empty before. Records past `most_records` are passed over unchecked.
  Result<BatchPtr> Next(int64_t most_records = INT64_MAX);
  /// Adds to a later stage's error where a row of the last batch came from.
  Failure FailAtRow(int64_t row, const Error& error);
  /// For a row of the last batch that a later stage rejects: counts it, and fills in its path, line and record.
  Status TraceReject(int64_t row, Reject& reject);

  /// Of the current range, so far.
  [[nodiscard]] ReadSummary summary() const;
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  [[nodiscard]] Result<std::optional<Value>> ConstantOf(const ReadColumn& column) const;
  [[nodiscard]] int64_t RecordNumber(int64_t row) const;
  Status StartContent(std::optional<NumberConventions> numbers);
  Result<BatchPtr> NextContent();
  Result<ArrayPtr> FillFromFolder(const ReadColumn& column, const ArrayPtr& own, const ArrayPtr& folder);
  Status ExcuseFaults(const arrow::RecordBatch& content);
  Result<BatchPtr> Assemble(const arrow::RecordBatch& content, const HandledRows& handled);

  const ReadRequest& request_;
  // With only the columns that are in the file.
  ReadRequest content_request_;
  std::unique_ptr<FileReader> content_;
  const ChunkCopyOptions* copy_options_ = nullptr;
  ChunkSource* chunks_ = nullptr;
  BadRecordHandler bad_records_;
  RowFilter filter_;
  std::shared_ptr<arrow::Schema> schema_;

  const SourceFile* source_ = nullptr;
  InputFile* file_ = nullptr;
  ByteRange range_;
  std::vector<std::optional<ConstantColumn>> constants_;
  int64_t batches_read_ = 0;
  Counts counts_;
  ReadFaults faults_;
  // The folders' columns in which the current file has other values.
  std::set<std::string> overridden_;
  std::vector<bool> dropped_;
};

}  // namespace lakeload
