#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "formats/container/part_cursor.h"
#include "formats/source/source_reader.h"

namespace lakeload {

/// A SourceReader that goes through all parts of a file, as PartCursor finds them. Its calls mean the same.
class ContainerReader {
 public:
  ContainerReader(ReadRequest request, RejectHandler reject);
  ContainerReader(const ContainerReader&) = delete;
  ContainerReader& operator=(const ContainerReader&) = delete;

  /// For the calls to a SourceReader that come before its first file. They are made again if it is replaced.
  void Configure(std::function<void(SourceReader&)> setting);
  [[nodiscard]] const CopiedRowGroup* copied() const { return reader_->copied(); }

  Status Start(const SourceFile& source, InputFile& file, const ByteRange& range);
  Result<BatchPtr> Next(int64_t most_records = INT64_MAX);
  Failure FailAtRow(int64_t row, const Error& error);
  Status TraceReject(int64_t row, Reject& reject) { return reader_->TraceReject(row, reject); }

  [[nodiscard]] ReadSummary summary() const;
  [[nodiscard]] SourceReader::Counts counts() const;
  /// As in PartCursor.
  [[nodiscard]] const std::optional<std::vector<FilePart>>& parts() const { return cursor_->parts(); }
  /// Over all files. `_metadata` stays the same for as long as this does.
  [[nodiscard]] int64_t parts_started() const { return parts_started_; }

 private:
  void NewReader();
  Status StartPart();
  Status UseFoldersOfMember(const SourceFile& member);

  ReadRequest request_;
  RejectHandler reject_;
  std::vector<std::function<void(SourceReader&)>> settings_;
  std::optional<PartCursor> cursor_;
  std::optional<SourceReader> reader_;
  bool is_in_part_ = false;
  int64_t parts_started_ = 0;
  // Of the parts that have ended.
  ReadSummary summary_;
  SourceReader::Counts counts_;
};

/// Surveys one part into evidence that is empty at first.
using PartSurveyor = std::function<Status(const PartCursor& part, SchemaEvidence& evidence)>;

/// Gathers the evidence of all parts of a file or, for a sample, of the first few.
Status SurveyParts(const ReadRequest& request, const SourceFile& source, InputFile& file, const ByteRange& range,
                   SurveyDepth depth, SchemaEvidence& evidence, const PartSurveyor& survey);

}  // namespace lakeload
