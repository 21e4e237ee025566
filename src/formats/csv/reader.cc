#include "formats/csv/reader.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "formats/csv/layout.h"
#include "types/text_column.h"

namespace lakeload {
namespace {

static_assert(ByteBuffer::kPadding >= kCellPadding);

class CsvReader final : public FileReader {
 public:
  CsvReader(const ReadRequest& request, TextDeriver derive)
      : request_(request), schema_(ToArrowSchema(SchemaOf(request.columns))), scanner_(std::move(derive)) {
    for (const ReadColumn& column : request.columns)
      rules_.push_back(RulesFor(column.conversion, request, column.pattern));
  }

  Status Start(InputFile& file, const ByteRange& range) override {
    TRY(Open(file));
    TRY(MatchColumns());
    return Enter(range);
  }

  Result<BatchPtr> Next(ReadFaults& faults) override {
    while (TRY(NextRecords())) {
      if (!scanner_.records().empty()) return Convert(faults);
    }
    return nullptr;
  }

  Result<int64_t> LineOf(int64_t row) override {
    return scanner_.window().LineAt(scanner_.OffsetOf(scanner_.records().at(row)));
  }
  Result<std::string> RecordOf(int64_t row) override {
    return std::string(scanner_.RawText(scanner_.records().at(row)));
  }
  [[nodiscard]] const ReadSummary& summary() const override { return summary_; }

  Status Survey(InputFile& file, const ByteRange& range, SurveyDepth depth, SchemaEvidence& evidence,
                const Monitor& monitor) override {
    constexpr int kSampleBlocks = 4;
    TRY(Open(file));
    TRY(Enter(range));
    const std::vector<CsvLayout::Column>& columns = layout_.columns;
    std::vector<TextEvidence> types(columns.size());
    std::vector<bool> counts(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) counts[i] = !columns[i].is_unnamed;
    const auto needs_rows = [&] { return request_.options.infer_types || std::ranges::contains(counts, false); };
    for (int block = 0; (depth == SurveyDepth::kWhole || block < kSampleBlocks) && needs_rows() && TRY(NextRecords());
         ++block) {
      TRY(monitor.CheckCancelled());
      std::erase_if(scanner_.records(), [&](const CsvRecord& record) { return !IsWhole(record); });
      for (size_t i = 0; i < columns.size(); ++i) {
        if (counts[i] && (!request_.options.infer_types || types[i].IsSettled())) continue;
        const Cells cells = scanner_.Column(scanner_.records(), i);
        counts[i] = counts[i] || !std::ranges::all_of(cells, &std::string_view::empty);
        for (const std::string_view cell : cells) types[i].AddCell(cell, request_.options.text);
      }
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      if (counts[i]) evidence.Column(columns[i].name).text.Merge(types[i]);
    }
    return {};
  }

 private:
  Status Open(InputFile& file) {
    file_ = &file;
    summary_ = {};
    TRY(scanner_.Open(file, request_.options));
    layout_ = TRY(FindCsvLayout(scanner_, request_.options.csv, request_.hints));
    return scanner_.Seek(layout_.data_offset, layout_.separator);
  }

  Status Enter(const ByteRange& range) {
    if (layout_.title_rows > 0) summary_.Note("Passed over a title above the header");
    const bool splits = scanner_.window().IsSeekable();
    range_end_ = splits ? range.end : INT64_MAX;
    done_ = layout_.columns.empty() || (!splits && range.begin > 0) || range.first_record == ReadSummary::kNoRecord;
    if (done_ || range.begin <= layout_.data_offset) return {};
    return scanner_.Seek(range.first_record ? *range.first_record : TRY(GuessFirstRecord(range.begin)),
                         layout_.separator);
  }

  Status MatchColumns() {
    if (layout_.columns.empty() || layout_.columns == matched_columns_) return {};
    matched_columns_.clear();
    std::map<std::string, size_t> unread;
    for (size_t i = 0; i < layout_.columns.size(); ++i) {
      if (unread.emplace(request_.MatchKey(layout_.columns[i].name), i).second) continue;
      return Fail("COLUMN_ALREADY_EXISTS", "{} has two columns that would both be named {}. Rename one.", path(),
                  QuoteName(layout_.columns[i].name));
    }
    fields_.clear();
    for (const ReadColumn& column : request_.columns) {
      const auto found = unread.find(request_.MatchKey(column.name));
      fields_.push_back(found == unread.end() ? std::nullopt : std::optional(found->second));
    }
    for (const ReadColumn& column : request_.columns) unread.erase(request_.MatchKey(column.name));
    TRY(CheckUnread(unread));
    matched_columns_ = layout_.columns;
    return {};
  }

  Status CheckUnread(const std::map<std::string, size_t>& unread) {
    extras_.clear();
    const HeaderHints& hints = request_.hints;
    const size_t named = layout_.columns.size() -
                         static_cast<size_t>(std::ranges::count_if(
                             unread, [&](const auto& entry) { return layout_.columns[entry.second].is_unnamed; }));
    if (!hints.targets.empty() && named != hints.targets.size()) {
      return Fail("COPY_INTO_COLUMN_ARITY_MISMATCH", "{} has {} columns, but {} are to be filled by position: {}.",
                  path(), named, hints.targets.size(), Join(hints.targets, ", "));
    }
    const auto wanted = std::ranges::find(request_.columns, ColumnOrigin::kContent, &ReadColumn::origin);
    const auto is_in_file = [&](const std::string& name) { return unread.contains(request_.MatchKey(name)); };
    if (!request_.unwanted && wanted != request_.columns.end() && unread.size() == layout_.columns.size() &&
        std::ranges::none_of(hints.headerless_names, is_in_file)) {
      return Fail("UNRESOLVED_COLUMN",
                  "{} has none of the columns that are read, such as {}. Its first column is {}. Check its header, or "
                  "leave it out with PATTERN.",
                  path(), QuoteName(wanted->name), QuoteName(layout_.columns[0].name));
    }
    for (const auto& [key, field] : unread) {
      const CsvLayout::Column& column = layout_.columns[field];
      if (!request_.IsExtra(column.name)) continue;
      if (!column.is_unnamed && !request_.rescues_extras) return NewColumnFailure(path(), column.name);
      extras_.push_back(field);
    }
    return {};
  }

  // The first line from `begin` on after which the records look whole. A line end in quotes can mislead.
  Result<int64_t> GuessFirstRecord(int64_t begin) {
    constexpr int kMostTries = 1000;
    constexpr size_t kRecordsToCheck = 8;
    std::optional<int64_t> first;
    int64_t offset = begin - 1;
    for (int tries = 0; tries < kMostTries && offset < range_end_; ++tries) {
      TRY(scanner_.Seek(offset, layout_.separator));
      TRY(scanner_.window().SkipLine());
      offset = scanner_.window().offset();
      first = first.value_or(offset);
      const Result<bool> more = scanner_.NextBlock(1, kRecordsToCheck);
      if (!more) break;
      // A closing quote that is taken for text shows at the end of a field.
      const auto is_plausible = [&](const CsvRecord& record) {
        const std::string_view text = scanner_.RawText(record);
        return IsWhole(record) && std::ranges::count(text, scanner_.dialect().quote.value_or('\n')) % 2 == 0;
      };
      if (scanner_.records().empty() || is_plausible(scanner_.records()[0])) return offset;
    }
    return first.value_or(offset);
  }

  // Leaves the range's next rows in the scanner. False at the end of the range.
  Result<bool> NextRecords() {
    // A block should hold a few hundred rows, however wide they are.
    constexpr size_t kBytesPerColumn = 2 << 10;
    if (done_ ||
        !TRY(scanner_.NextBlock(std::clamp<size_t>(layout_.columns.size() * kBytesPerColumn, kBlockBytes, 4 << 20))))
      return false;
    std::vector<CsvRecord>& records = scanner_.records();
    summary_.first_record = std::min(summary_.first_record, scanner_.OffsetOf(records.front()));
    for (; !records.empty() && scanner_.OffsetOf(records.back()) >= range_end_; records.pop_back()) {
      summary_.next_record = scanner_.OffsetOf(records.back());
      done_ = true;
    }
    std::erase_if(records, [&](const CsvRecord& record) {
      if (record.fields == 1) return layout_.columns.size() > 1 && Trim(scanner_.RawText(record)).empty();
      const bool is_empty = scanner_.IsEmptyRow(record) && request_.options.faults.mode == ParserMode::kUnstated;
      summary_.empty_rows += is_empty ? 1 : 0;
      return is_empty;
    });
    return true;
  }

  [[nodiscard]] bool IsWhole(const CsvRecord& record) const {
    return record.fields == layout_.columns.size() && record.misquoted_field == 0;
  }

  Result<BatchPtr> Convert(ReadFaults& faults) {
    const std::span<const CsvRecord> records = scanner_.records();
    std::vector<size_t> misquoted;
    for (size_t row = 0; row < records.size(); ++row) {
      if (IsWhole(records[row])) continue;
      ReportMisshapen(row, faults);
      if (records[row].misquoted_field != 0) misquoted.push_back(row);
    }
    for (const size_t field : extras_) {
      const Cells cells = scanner_.Column(records, field);
      for (size_t row = 0; row < cells.size(); ++row) {
        if (cells[row].data() == nullptr || (cells[row].empty() && layout_.columns[field].is_unnamed)) continue;
        AppendJsonString(cells[row], faults.emplace_back(At(row, field, {ReadFault::Kind::kExtra})).json);
      }
    }
    arrow::ArrayDataVector arrays;
    arrays.reserve(fields_.size());
    for (size_t i = 0; i < fields_.size(); ++i) {
      const ReadColumn& column = request_.columns[i];
      if (!fields_[i]) {
        arrays.push_back(TRY(RepeatValue(column.type, column.if_missing, std::ssize(records)))->data());
        continue;
      }
      const size_t field = *fields_[i];
      const std::span<std::string_view> cells = scanner_.Column(records, field);
      for (const size_t row : misquoted) {
        if (records[row].misquoted_field == field + 1) cells[row] = scanner_.RawField(records[row], field);
      }
      CheckLengths(cells, field, faults);
      misfits_.clear();
      arrays.push_back(TRY(ConvertCells(cells, column.type, rules_[i], misfits_)));
      for (const auto [row, misfit] : misfits_) {
        ReadFault& fault = faults.emplace_back(At(row, field, MisfitFault(misfit, cells[row], column.type, rules_[i])));
        if (!layout_.has_header && scanner_.OffsetOf(records[row]) == layout_.data_offset)
          fault.why += " If this line is a header, set header to 'true'.";
      }
    }
    return arrow::RecordBatch::Make(schema_, std::ssize(records), std::move(arrays));
  }

  void CheckLengths(Cells cells, size_t field, ReadFaults& faults) {
    const int64_t most = request_.options.csv.max_chars;
    for (size_t row = 0; most >= 0 && row < cells.size(); ++row) {
      if (std::cmp_greater(CountCodePoints(cells[row]), most)) {
        faults.push_back(At(row, field, {.why = Format("the value is longer than maxCharsPerColumn, {}.", most)}));
      }
    }
  }

  [[nodiscard]] const std::string& path() const { return file_->info().path; }

  ReadFault At(size_t row, size_t field, ReadFault fault) {
    const CsvRecord& record = scanner_.records()[row];
    const int64_t start =
        scanner_.OffsetOf(record, std::min<size_t>(field, record.fields - 1)) - scanner_.OffsetOf(record);
    fault.row = static_cast<int64_t>(row);
    fault.path = {field < layout_.columns.size() ? layout_.columns[field].name : Format("_c{}", field)};
    fault.column_number = field + 1;
    fault.lines_down =
        std::ranges::count(scanner_.RawText(record).substr(0, start), request_.options.line_end.value_or('\n'));
    return fault;
  }

  void ReportMisshapen(size_t row, ReadFaults& faults) {
    const CsvRecord& record = scanner_.records()[row];
    const size_t columns = layout_.columns.size();
    if (record.misquoted_field != 0) {
      const size_t field = record.misquoted_field - 1;
      faults.push_back(At(row, field,
                          {.why = Format("text follows the closing quote in {}. {}",
                                         Quoted(scanner_.RawField(record, field)), RemedyFor(record))}));
      return;
    }
    std::string why = Format("the record {} has {} fields, but the {} has {}. {}", Quoted(scanner_.RawText(record)),
                             record.fields, layout_.has_header ? "header" : "first row", columns, RemedyFor(record));
    if (record.fields < columns) faults.push_back(At(row, record.fields, {.why = why}));
    for (size_t field = columns; field < record.fields; ++field) {
      ReadFault& fault =
          faults.emplace_back(At(row, field, {.kind = ReadFault::Kind::kSurplus, .why = std::exchange(why, {})}));
      AppendJsonString(scanner_.Cell(record, field), fault.json);
    }
  }

  [[nodiscard]] std::string_view RemedyFor(const CsvRecord& record) const {
    const std::string_view text = scanner_.RawText(record);
    const std::string quote(1, scanner_.dialect().quote.value_or('"'));
    std::string_view remedy = "Quote values that hold the separator, or set sep if it is another.";
    if (record.misquoted_field != 0)
      remedy = "Double a quote inside quotes, or set quote to '' if quotes are ordinary text.";
    if (text.contains(layout_.separator + " " + quote))
      remedy = "If quotes may follow a space, set ignoreLeadingWhiteSpace to 'true'.";
    if (text.contains("\\" + quote) && !scanner_.dialect().escape)
      remedy = "If a backslash escapes quotes, set escape to '\\\\'.";
    if (text.starts_with('#') && !scanner_.dialect().comment) remedy = "If this is a comment, set comment to '#'.";
    return remedy;
  }

  const ReadRequest& request_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<TextRules> rules_;
  CsvScanner scanner_;
  std::vector<CellMisfit> misfits_;

  // For each wanted column, its field under these columns. Kept while files have the same header.
  std::vector<CsvLayout::Column> matched_columns_;
  std::vector<std::optional<size_t>> fields_;
  std::vector<size_t> extras_;

  InputFile* file_ = nullptr;
  CsvLayout layout_;
  ReadSummary summary_;
  int64_t range_end_ = INT64_MAX;
  bool done_ = true;
};

}  // namespace

std::unique_ptr<FileReader> NewCsvReader(const ReadRequest& request, TextDeriver derive) {
  return std::make_unique<CsvReader>(request, std::move(derive));
}

}  // namespace lakeload
