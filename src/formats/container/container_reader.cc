#include "formats/container/container_reader.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace lakeload {
namespace {

// `total` holds the earlier parts of the same file.
void AddSummary(ReadSummary part, ReadSummary& total) {
  part.empty_rows += total.empty_rows;
  for (std::string& note : total.notes) part.Note(std::move(note));
  total = std::move(part);
}

// Those of the `name=value` folders inside the archive that are to be columns.
auto FoldersInArchive(const SourceFile& member, const SourceFile& archive, const ReadOptions& options) {
  return member.folder_values | std::views::drop(archive.folder_values.size()) |
         std::views::filter([&options](const auto& folder) {
           const auto is_this = [&](const std::string& name) { return EqualsIgnoreCase(name, folder.first); };
           return !options.schema.folder_columns || std::ranges::any_of(*options.schema.folder_columns, is_this);
         });
}

}  // namespace

ContainerReader::ContainerReader(ReadRequest request, RejectHandler reject)
    : request_(std::move(request)), reject_(std::move(reject)) {
  NewReader();
}

void ContainerReader::NewReader() {
  const auto reject_with_sheet = [this](Reject reject) {
    if (!cursor_->sheet().empty())
      reject.reason = Format("In the sheet {}, {}", Quoted(cursor_->sheet()), reject.reason);
    return reject_(reject);
  };
  reader_.emplace(request_, reject_ ? reject_with_sheet : RejectHandler());
  for (const auto& setting : settings_) setting(*reader_);
}

void ContainerReader::Configure(std::function<void(SourceReader&)> setting) {
  settings_.emplace_back(std::move(setting))(*reader_);
}

Status ContainerReader::Start(const SourceFile& source, InputFile& file, const ByteRange& range) {
  cursor_.emplace(request_, source, file, range);
  summary_ = {};
  counts_ = {};
  return StartPart();
}

Status ContainerReader::StartPart() {
  is_in_part_ = false;
  if (!TRY(cursor_->Next())) return {};
  if (cursor_->is_member()) TRY(UseFoldersOfMember(cursor_->source()));
  is_in_part_ = true;
  ++parts_started_;
  const Status started = reader_->Start(cursor_->source(), cursor_->file(), cursor_->range());
  return started ? started : cursor_->Explain(started.error());
}

// No listing shows the folders inside an archive, so the plan has taken their columns for ones of the content.
Status ContainerReader::UseFoldersOfMember(const SourceFile& member) {
  bool has_changed = false;
  for (const auto& [name, value] : FoldersInArchive(member, cursor_->whole(), request_.options)) {
    bool is_read = false;
    for (ReadColumn& column : request_.columns) {
      if (!column.IsInFile() || !EqualsIgnoreCase(column.name, name)) continue;
      is_read = true;
      has_changed |= std::exchange(column.origin, ColumnOrigin::kFolder) != ColumnOrigin::kFolder;
    }
    if (!is_read && request_.IsExtra(name) && !request_.rescues_extras && !request_.options.schema.given)
      return NewColumnFailure(member.shown, name);
  }
  if (has_changed) NewReader();
  return {};
}

Result<BatchPtr> ContainerReader::Next(int64_t most_records) {
  while (is_in_part_) {
    Result<BatchPtr> batch = reader_->Next(most_records);
    if (!batch) return cursor_->Explain(batch.error());
    if (*batch) return batch;
    counts_ = counts();
    AddSummary(reader_->summary(), summary_);
    TRY(StartPart());
  }
  return nullptr;
}

Failure ContainerReader::FailAtRow(int64_t row, const Error& error) {
  return cursor_->Explain(reader_->FailAtRow(row, error).error());
}

ReadSummary ContainerReader::summary() const {
  ReadSummary all = summary_;
  if (is_in_part_) AddSummary(reader_->summary(), all);
  for (const std::string& note : cursor_->notes()) all.Note(note);
  return all;
}

SourceReader::Counts ContainerReader::counts() const {
  if (!is_in_part_) return counts_;
  return {counts_.rows + reader_->counts().rows, counts_.rejects + reader_->counts().rejects};
}

Status SurveyParts(const ReadRequest& request, const SourceFile& source, InputFile& file, const ByteRange& range,
                   SurveyDepth depth, SchemaEvidence& evidence, const PartSurveyor& survey) {
  constexpr int kSampleParts = 8;
  // To reach the member after a large one, a compressed tar has to be expanded up to there.
  constexpr int64_t kSampleBytes = 4 << 20;
  PartCursor cursor(request, source, file, range);
  SchemaEvidence folders;
  int parts = 0;
  int64_t bytes = 0;
  bool has_enough = false;
  // Folders count from all members, as they do from all files.
  while ((!has_enough || !folders.empty()) && TRY(cursor.Next())) {
    for (const auto& [name, value] : FoldersInArchive(cursor.source(), source, request.options))
      folders.Column(name).text.Add(value.value_or(""), request.options.text);
    if (has_enough) continue;
    SchemaEvidence own;
    if (const Status surveyed = survey(cursor, own); !surveyed) return cursor.Explain(surveyed.error());
    if (evidence.empty()) {
      evidence = std::move(own);
    } else {
      evidence.Merge(own);
    }
    bytes += cursor.source().size;
    has_enough = depth == SurveyDepth::kSample && !evidence.empty() &&
                 (++parts == kSampleParts || bytes > kSampleBytes || !request.options.merge_schema);
  }
  if (!folders.empty()) evidence.Merge(folders);
  return {};
}

}  // namespace lakeload
