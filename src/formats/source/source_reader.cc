#include "formats/source/source_reader.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include <arrow/array/array_base.h>
#include "base/text.h"
#include "formats/coalesce.h"
#include "formats/parquet/chunks.h"
#include "formats/source/survey.h"
#include "storage/path.h"
#include "types/keep_rows.h"

namespace lakeload {

const DataType& MetadataType() {
  static const DataType kType = DataType::Struct({{"file_path", TypeKind::kString},
                                                  {"file_name", TypeKind::kString},
                                                  {"file_size", TypeKind::kLong},
                                                  {"file_block_start", TypeKind::kLong},
                                                  {"file_block_length", TypeKind::kLong},
                                                  {"file_modification_time", TypeKind::kTimestamp}});
  return kType;
}

SourceReader::SourceReader(const ReadRequest& request, RejectHandler reject)
    : request_(request),
      content_request_(request),
      bad_records_(request, std::move(reject)),
      schema_(ToArrowSchema(SchemaOf(request.columns))) {
  std::erase_if(content_request_.columns, [](const ReadColumn& column) { return !column.IsInFile(); });
  // The folder comes before the default.
  for (ReadColumn& column : content_request_.columns) {
    if (column.origin == ColumnOrigin::kFolder) column.if_missing = {};
  }
}

Result<std::optional<Value>> SourceReader::ConstantOf(const ReadColumn& column) const {
  const SourceFile& source = *source_;
  if (column.origin == ColumnOrigin::kMetadata) {
    // The block is the whole file, so that no value depends on how the work was split. Spark's times end at
    // milliseconds.
    Value::Items fields = {source.shown, FileName(source.shown),
                           source.size,  0,
                           source.size,  FloorDiv(source.modified_micros, 1000) * 1000};
    const std::optional<size_t> field = FindField(MetadataType().children(), column.name);
    return field ? std::move(fields[*field]) : Value(std::move(fields));
  }
  if (!column.IsInFile()) return Value();
  if (request_.options.format == FileFormat::kBinaryFile && EqualsIgnoreCase(column.name, "path") &&
      column.type.Is(TypeKind::kString))
    return source.shown;
  if (column.origin == ColumnOrigin::kContent) return std::nullopt;
  for (const auto& [name, text] : source.folder_values | std::views::reverse) {
    if (!EqualsIgnoreCase(name, column.name)) continue;
    if (!text) return Value();
    TextRules rules = RulesFor(column.conversion, request_, column.pattern);
    if (rules.number_style == NumberStyle::kUnknown) rules.number_style = NumberStyle::kLikelyPoint;
    // month=01 follows month=12.
    if (rules.KeepsCodes() && text->size() == 2) rules.conversion = Conversion::kExact;
    Parsed<Value> value = ParseText(*text, column.type, rules);
    if (value) return *std::move(value);
    return Fail(kMalformedRecord, "{}, folder {}: {} If the folder is no column, set partitionColumns to ''.",
                source.shown, QuoteName(name), ExplainMisfit(value.error(), *text, column.type, rules));
  }
  return column.if_missing;
}

Status SourceReader::StartContent(std::optional<NumberConventions> numbers) {
  if (!content_ || numbers != content_request_.numbers) {
    content_request_.numbers = numbers;
    content_ = TRY(FileReader::For(content_request_));
    chunks_ = copy_options_ != nullptr ? dynamic_cast<ChunkSource*>(content_.get()) : nullptr;
    if (chunks_ != nullptr) chunks_->Offer(*copy_options_);
  }
  return content_->Start(*file_, range_);
}

const CopiedRowGroup* SourceReader::copied() const { return chunks_ != nullptr ? chunks_->copied() : nullptr; }

ReadSummary SourceReader::summary() const {
  ReadSummary summary = content_ ? content_->summary() : ReadSummary();
  for (const std::string& name : overridden_)
    summary.Note(Format("Kept the file's own {}, which differs from that of its folder", QuoteName(name)));
  return summary;
}

Status SourceReader::Start(const SourceFile& source, InputFile& file, const ByteRange& range) {
  source_ = &source;
  file_ = &file;
  range_ = range;
  batches_read_ = 0;
  counts_ = {};
  overridden_.clear();
  TRY(StartContent(std::nullopt));
  constants_.clear();
  for (size_t i = 0; i < request_.columns.size(); ++i) {
    const ReadColumn& column = request_.columns[i];
    std::optional<Value> value = TRY(ConstantOf(column));
    if (!value) continue;
    constants_.resize(request_.columns.size());
    constants_[i].emplace(column.type, *std::move(value));
  }
  return {};
}

Result<BatchPtr> SourceReader::NextContent() {
  faults_.clear();
  BatchPtr batch = TRY(content_->Next(faults_));
  ++batches_read_;
  const auto has = [&](Misfit misfit) { return std::ranges::contains(faults_, misfit, &ReadFault::misfit); };
  const std::optional<NumberConventions> known = content_request_.numbers;
  const bool needs_style =
      !known && request_.options.text.number_style == NumberStyle::kUnknown && has(Misfit::kNeedsNumberStyle);
  const bool needs_currencies = !(known && known->keeps_to_one_currency) && has(Misfit::kCurrency);
  if (!needs_style && !needs_currencies) return batch;

  TRY(StartContent(TRY(SettleNumbers(content_request_, *file_, needs_currencies))));
  // The same bytes give the same batches.
  --batches_read_;
  for (int64_t i = 0; i < batches_read_; ++i, faults_.clear()) TRY(content_->Next(faults_));
  return NextContent();
}

// The file's own value wins.
Result<ArrayPtr> SourceReader::FillFromFolder(const ReadColumn& column, const ArrayPtr& own, const ArrayPtr& folder) {
  ArrayPtr values = TRY(Coalesce(column.type, own, folder));
  const auto is_this = [&](const auto& entry) { return EqualsIgnoreCase(entry.first, column.name); };
  if (values != folder && !values->Equals(folder) && std::ranges::any_of(source_->folder_values, is_this))
    overridden_.insert(column.name);
  return values;
}

// A row that a WHERE leaves out need not fit, as long as the WHERE has seen the values that it asks about.
Status SourceReader::ExcuseFaults(const arrow::RecordBatch& content) {
  if (faults_.empty() || !filter_.kept_rows) return {};
  const Result<std::vector<int64_t>> kept = filter_.kept_rows(TRY(Assemble(content, {})));
  if (!kept) return {};
  std::vector<bool> is_excused(content.num_rows(), true);
  for (const int64_t row : *kept) is_excused[row] = false;
  for (const ReadFault& fault : faults_) {
    const auto is_its_column = [&](const std::string& name) {
      return !fault.path.empty() && request_.MatchKey(name) == request_.MatchKey(fault.path[0]);
    };
    const bool is_excusable =
        fault.is_footer || fault.kind == ReadFault::Kind::kMisfit || fault.kind == ReadFault::Kind::kFailedCast;
    if (fault.row < content.num_rows() && (!is_excusable || std::ranges::any_of(filter_.reads, is_its_column)))
      is_excused[fault.row] = false;
  }
  std::erase_if(faults_,
                [&](const ReadFault& fault) { return fault.row < content.num_rows() && is_excused[fault.row]; });
  return {};
}

Result<BatchPtr> SourceReader::Assemble(const arrow::RecordBatch& content, const HandledRows& handled) {
  arrow::ArrayVector columns;
  int next = 0;
  for (const ReadColumn& column : request_.columns) {
    const size_t slot = columns.size();
    const std::vector<Value>& found =
        column.origin == ColumnOrigin::kRescued ? handled.rescued : handled.corrupt_records;
    if (column.origin >= ColumnOrigin::kRescued && !found.empty()) {
      columns.push_back(TRY(ArrayFromValues(column.type, found)));
    } else if (constants_.empty() || !constants_[slot]) {
      columns.push_back(content.column(next));
    } else {
      const ArrayPtr constant = TRY(constants_[slot]->Rows(content.num_rows()));
      const bool is_folder = column.origin == ColumnOrigin::kFolder;
      columns.push_back(is_folder ? TRY(FillFromFolder(column, content.column(next), constant)) : constant);
    }
    next += column.IsInFile() ? 1 : 0;
  }
  return arrow::RecordBatch::Make(schema_, content.num_rows(), std::move(columns));
}

Result<BatchPtr> SourceReader::Next(int64_t most_records) {
  BatchPtr batch = TRY(NextContent());
  if (!batch) return batch;
  if (batch->num_rows() > most_records) batch = batch->Slice(0, most_records);
  if (!faults_.empty() && copied() != nullptr && bad_records_.SetsRecordsAside())
    return Fail(kNeedsDecoding, "A record of a copied row group does not fit.");
  TRY(ExcuseFaults(*batch));
  HandledRows handled = TRY(bad_records_.Handle(*content_, *source_, batch->num_rows(), faults_));
  if (!constants_.empty()) batch = TRY(Assemble(*batch, handled));
  dropped_ = std::move(handled.dropped);
  if (!dropped_.empty()) batch = TRY(KeepRows(batch, [&](int64_t row) { return !dropped_[row]; }));
  counts_.rows += batch->num_rows();
  counts_.rejects += handled.rejects;
  return batch;
}

// In the reader's last batch, which still had the dropped records.
int64_t SourceReader::RecordNumber(int64_t row) const {
  for (int64_t i = 0; i <= row && i < std::ssize(dropped_); ++i) row += dropped_[i] ? 1 : 0;
  return row;
}

Failure SourceReader::FailAtRow(int64_t row, const Error& error) {
  return Fail(error, "{}: {}", bad_records_.Place(*source_, TRY(content_->LineOf(RecordNumber(row)))), error.message);
}

Status SourceReader::TraceReject(int64_t row, Reject& reject) {
  if (copied() != nullptr) return Fail(kNeedsDecoding, "A row of a copied chunk cannot be left out.");
  reject.path = source_->shown;
  reject.line = TRY(content_->LineOf(RecordNumber(row)));
  reject.record = TRY(content_->RecordOf(RecordNumber(row)));
  --counts_.rows;
  ++counts_.rejects;
  return {};
}

}  // namespace lakeload
