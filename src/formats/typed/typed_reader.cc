#include "formats/typed/typed_reader.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "formats/typed/conform.h"

namespace lakeload {

TypedReader::TypedReader(const ReadRequest& request)
    : request_(request), wanted_(SchemaOf(request.columns)), schema_(ToArrowSchema(wanted_)) {
  for (const ReadColumn& column : request.columns) if_missing_.emplace_back(column.type, column.if_missing);
}

template <typename Body>
auto TypedReader::Reading(Body body) const -> decltype(body()) {
  auto result = Catching(kDamagedFile, Format("it is damaged or not {}", FormatName(request_.options.format)), body);
  if (result) return result;
  const Error& error = result.error();
  std::string_view message = Trim(error.message);
  if (message.ends_with('.')) message.remove_suffix(1);
  // Libraries quote the damaged bytes.
  message = message.substr(0, FindInvalidUtf8(message).value_or(message.size()));
  return Fail(error.kind == ErrorKind::kRefusedByArrow ? kDamagedFile : ErrorClass(error), "Cannot read {}: {}.",
              file_->info().path, message);
}

Result<Schema> TypedReader::OpenColumns(InputFile& file) {
  file_ = &file;
  summary_ = {};
  Schema columns = TRY(Reading([&] -> Result<Schema> {
    rows_ = TRY(Simplify(TRY(Open(file))));
    return TRY(InferredTypeOf(*rows_)).children();
  }));
  if (CountLeaves(columns) > kMaxColumns) return TooManyColumnsFailure(file.info().path);
  return columns;
}

Status TypedReader::Survey(InputFile& file, const ByteRange& /*range*/, SurveyDepth /*depth*/, SchemaEvidence& evidence,
                           const Monitor& /*monitor*/) {
  for (const Field& column : TRY(OpenColumns(file))) evidence.Column(column.name).Declare(column.type);
  return {};
}

Status TypedReader::Start(InputFile& file, const ByteRange& range) {
  const Schema columns = TRY(OpenColumns(file));
  rows_before_batch_ = 0;
  matches_ = TRY(Reading([&] { return MatchFields(wanted_, *rows_->type, request_); }));
  is_read_.assign(columns.size(), false);
  for (const std::optional<size_t> match : matches_) {
    if (match) is_read_[*match] = true;
  }
  extras_.clear();
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (is_read_[i] || columns[i].type.Is(TypeKind::kNull) || !request_.IsExtra(columns[i].name)) continue;
    if (!request_.rescues_extras) return NewColumnFailure(file.info().path, columns[i].name);
    is_read_[i] = true;
    extras_.push_back(i);
  }
  return Reading([&] { return Enter(range); });
}

std::pair<size_t, size_t> TypedReader::ChooseParts(std::vector<int64_t> offsets, const ByteRange& range) {
  // Whatever the file claims, each part is in exactly one range.
  int64_t least = 0;
  for (int64_t& offset : offsets) least = offset = std::clamp(offset, least, file_->info().size);
  offsets.push_back(ReadSummary::kNoRecord);
  const auto first = std::ranges::lower_bound(offsets, range.begin);
  const auto end = std::ranges::lower_bound(offsets, range.end);
  summary_ = {.first_record = *first, .next_record = *end};
  return {first - offsets.begin(), end - offsets.begin()};
}

Result<BatchPtr> TypedReader::Fit(ReadFaults& faults) {
  const auto name_of = [&](size_t column) -> auto& { return rows_->type->field(static_cast<int>(column))->name(); };
  arrow::ArrayDataVector columns;
  for (const std::optional<size_t> match : matches_) {
    const size_t slot = columns.size();
    // One that stays encoded has no values either.
    if (match && rows_->child_data[*match]) {
      columns.push_back(
          TRY(Conform(rows_->child_data[*match], name_of(*match), request_.columns[slot], request_, faults)));
    } else {
      columns.push_back(TRY(if_missing_[slot].Rows(rows_->length))->data());
    }
  }
  for (const int extra : extras_) ReportExtra(rows_->child_data[extra], name_of(extra), request_, faults);
  return arrow::RecordBatch::Make(schema_, rows_->length, std::move(columns));
}

Result<BatchPtr> TypedReader::Next(ReadFaults& faults) {
  return Reading([&] -> Result<BatchPtr> {
    if (rows_) rows_before_batch_ += std::exchange(rows_, nullptr)->length;
    const DataPtr stored = TRY(ReadRows());
    if (!stored) return nullptr;
    rows_ = TRY(Simplify(stored));
    return Fit(faults);
  });
}

Result<int64_t> TypedReader::LineOf(int64_t row) {
  return TRY(Reading([&] { return RowsBeforeRange(); })) + rows_before_batch_ + row + 1;
}

Result<std::string> TypedReader::RecordOf(int64_t row) {
  std::string json;
  AppendStoredJson(rows_, row, request_.options.text.zone, json);
  return json;
}

}  // namespace lakeload
