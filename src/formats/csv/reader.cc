#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include <ranges>
#include "base/text.h"
#include "formats/csv/columns.h"
#include "formats/csv/footer.h"
#include "formats/csv/layout.h"
#include "formats/csv/misshapen.h"
#include "formats/csv/sheet_cells.h"
#include "formats/names.h"
#include "formats/readers.h"
#include "types/text/text_column.h"
#include "types/variant/builder.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

static_assert(ByteBuffer::kPadding >= kCellPadding);

class CsvReader final : public FileReader {
 public:
  CsvReader(const ReadRequest& request, TextDeriver derive)
      : request_(request),
        schema_(ToArrowSchema(SchemaOf(request.columns))),
        scanner_(derive),
        footer_scanner_(std::move(derive)) {
    for (const ReadColumn& column : request.columns)
      styles_.push_back(rules_.emplace_back(RulesFor(column.conversion, request, column.pattern)).number_style);
  }

  Status Start(InputFile& file, const ByteRange& range) override {
    TRY(Open(file));
    for (size_t i = 0; i < rules_.size(); ++i) rules_[i].number_style = styles_[i];
    // Files tend to have one header.
    if (!is_matched_ || layout_.names != matched_names_ || layout_.has_header != matched_has_header_) {
      is_matched_ = false;
      columns_ =
          TRY(single_variant_ ? CsvColumns::Name(layout_, {}, path()) : CsvColumns::Match(layout_, request_, path()));
      columns_.fields.resize(request_.columns.size());
      matched_names_ = layout_.names;
      matched_has_header_ = layout_.has_header;
      is_matched_ = true;
    }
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
    is_matched_ = false;
    columns_ = TRY(CsvColumns::Name(layout_, request_.hints, path()));
    TRY(Enter(range));
    std::vector<ColumnEvidence> shown(columns_.names.size());
    for (size_t i = 0; i < shown.size(); ++i) shown[i].counts = !columns_.is_unnamed[i];
    const bool infers = request_.options.infer_types;
    const auto needs_rows = [&] { return infers || !std::ranges::all_of(shown, &ColumnEvidence::counts); };
    for (int block = 0; (depth == SurveyDepth::kWhole || block < kSampleBlocks) && needs_rows() && TRY(NextRecords());
         ++block) {
      TRY(monitor.CheckCancelled());
      std::erase_if(scanner_.records(), [&](const CsvRecord& record) { return !ShowsTypes(record); });
      for (size_t i = 0; i < shown.size(); ++i) {
        if (!shown[i].counts || (infers && !shown[i].text.IsSettled())) ShowColumn(i, shown[i]);
      }
    }
    for (size_t i = 0; i < shown.size(); ++i) {
      if (!shown[i].counts) continue;
      SchemaEvidence& column = evidence.Column(columns_.names[i]);
      column.text.Merge(shown[i].text);
      if (infers && (column.text.NeedsNumberStyle() || !column.text.TypeOfMost().Is(TypeKind::kNull)))
        column.place = Format("{}, line {}", path(), TRY(scanner_.window().LineAt(shown[i].example_offset)));
    }
    return {};
  }

 private:
  struct ColumnEvidence {
    TextEvidence text;
    // It has a name or a value.
    bool counts = false;
    // Of the record that holds the example of `text`.
    int64_t example_offset = 0;
  };

  void ShowColumn(size_t field, ColumnEvidence& column) {
    const Cells cells = scanner_.Column(scanner_.records(), field);
    column.counts = column.counts || !std::ranges::all_of(cells, &std::string_view::empty);
    const std::string before = column.text.example();
    if (request_.options.csv.is_sheet) {
      SplitSheetCells(cells, field).Show(request_.options.text, column.text);
    } else {
      for (const std::string_view cell : cells) column.text.AddCell(cell, request_.options.text);
    }
    const std::string& example = column.text.example();
    if (example == before) return;
    auto found = std::ranges::find(cells, example, Trim);
    // A long one is cut.
    if (found == cells.end()) found = std::ranges::find_if(cells, [&](auto cell) { return cell.contains(example); });
    if (found != cells.end()) column.example_offset = scanner_.OffsetOf(scanner_.records()[found - cells.begin()]);
  }

  // Inference looks at the records that will be loaded, and at those that a WHERE has to tell from them.
  [[nodiscard]] bool ShowsTypes(const CsvRecord& record) const {
    if (request_.options.faults.mode == ParserMode::kPermissive) return true;
    return IsWhole(record) && (request_.has_filter || !IsInFooter(record));
  }

  const SheetCells& SplitSheetCells(Cells cells, size_t field) {
    sheet_cells_.Split(cells, [&](size_t row) { return scanner_.IsQuoted(scanner_.records()[row], field); });
    return sheet_cells_;
  }

  Status Open(InputFile& file) {
    file_ = &file;
    summary_ = {};
    footer_.reset();
    TRY(scanner_.Open(file, request_.options));
    layout_ = TRY(FindCsvLayout(scanner_, request_.options.csv, request_.hints));
    return scanner_.Seek(layout_.data_offset, layout_.syntax);
  }

  Status Enter(const ByteRange& range) {
    summary_.notes = layout_.notes;
    summary_.notes.append_range(columns_.notes);
    // Where a comma is the decimal mark, programs separate fields with something else.
    summary_.suggests_point = layout_.syntax.separator == "," && width() > 1 && !request_.options.csv.is_sheet;
    const bool splits = scanner_.window().IsSeekable();
    range_end_ = splits ? range.end : INT64_MAX;
    done_ = width() == 0 || (!splits && range.begin > 0) || range.first_record == ReadSummary::kNoRecord;
    if (done_ || range.begin <= layout_.data_offset) return {};
    return scanner_.Seek(range.first_record ? *range.first_record : TRY(GuessFirstRecord(range.begin)), layout_.syntax);
  }

  // The end of the file is looked at only where an option or the end of a block calls for it.
  Status LookForFooter() {
    const std::optional<int64_t> stated = request_.options.csv.skip_footer;
    if (footer_ || stated == 0) return {};
    if (!stated) {
      auto rows = scanner_.records() | std::views::reverse;
      const auto last = std::ranges::find_if(rows, [&](const CsvRecord& record) { return !scanner_.IsBlank(record); });
      if (!minds_totals_ || last == rows.end() || !MayBeInFooter(scanner_, *last, columns_.least_fields)) return {};
    }
    TRY(footer_scanner_.Open(*file_, request_.options));
    footer_ = TRY(FindCsvFooter(footer_scanner_, layout_, request_.options.csv, file_->info().size));
    return {};
  }

  [[nodiscard]] bool IsInFooter(const CsvRecord& record) const {
    return footer_ && scanner_.OffsetOf(record) >= footer_->offset;
  }

  // As where files were joined, each perhaps with its byte-order mark.
  [[nodiscard]] bool RepeatsHeader(const CsvRecord& record) const {
    constexpr std::string_view kByteOrderMark = "\uFEFF";
    const std::string_view text = scanner_.RawText(record);
    const std::string& header = layout_.header_text;
    if (text.size() == header.size()) return text.front() == header.front() && text == header;
    return text.size() == header.size() + kByteOrderMark.size() && text.starts_with(kByteOrderMark) &&
           text.ends_with(header);
  }

  // The first line from `begin` on after which the records look whole. A line end in quotes can mislead.
  Result<int64_t> GuessFirstRecord(int64_t begin) {
    constexpr int kMostTries = 1000;
    constexpr size_t kRecordsToCheck = 8;
    std::optional<int64_t> first;
    int64_t offset = begin - 1;
    for (int tries = 0; tries < kMostTries && offset < range_end_; ++tries) {
      TRY(scanner_.Seek(offset, layout_.syntax));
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
    if (done_ || !TRY(scanner_.NextBlock(std::clamp<size_t>(width() * kBytesPerColumn, kBlockBytes, 4 << 20))))
      return false;
    TRY(LookForFooter());
    std::vector<CsvRecord>& records = scanner_.records();
    summary_.first_record = std::min(summary_.first_record, scanner_.OffsetOf(records.front()));
    for (; !records.empty() && scanner_.OffsetOf(records.back()) >= range_end_; records.pop_back()) {
      summary_.next_record = scanner_.OffsetOf(records.back());
      done_ = true;
    }
    while (request_.options.csv.skip_footer && !records.empty() && IsInFooter(records.back())) records.pop_back();
    std::erase_if(records, [&](const CsvRecord& record) {
      if (RepeatsHeader(record)) [[unlikely]] {
        summary_.Note("Passed over the header where it comes again");
        return true;
      }
      if (record.fields == 1) return width() > 1 && Trim(scanner_.RawText(record)).empty();
      const bool is_empty = scanner_.IsEmptyRow(record) && request_.options.faults.mode == ParserMode::kUnstated;
      summary_.empty_rows += is_empty ? 1 : 0;
      return is_empty;
    });
    return true;
  }

  [[nodiscard]] size_t width() const { return layout_.names.size(); }

  [[nodiscard]] bool IsWhole(const CsvRecord& record) const {
    return record.fields <= width() && record.fields >= columns_.least_fields && record.misquoted_field == 0;
  }

  // Returns the rows in which text follows a quote.
  std::vector<size_t> CheckRecords(ReadFaults& faults) {
    const std::span<const CsvRecord> records = scanner_.records();
    const CsvOptions& csv = request_.options.csv;
    const bool doubts_quotes = !csv.states_quote && !request_.options.json.multi_line && !csv.is_sheet;
    const bool reaches_footer = IsInFooter(records.back());
    std::vector<size_t> misquoted;
    for (size_t row = 0; row < records.size(); ++row) {
      if (reaches_footer && IsInFooter(records[row])) {
        ReportFooter(row, faults);
      } else if (!IsWhole(records[row])) {
        ReportMisshapen(row, faults);
      }
      if (records[row].misquoted_field != 0) misquoted.push_back(row);
    }
    if (doubts_quotes) ReportSwallowedLines(faults);
    return misquoted;
  }

  Result<std::shared_ptr<arrow::ArrayData>> ConvertColumn(Cells cells, size_t field, size_t slot) {
    const DataType& type = request_.columns[slot].type;
    misfits_.clear();
    const bool takes_any_cell = type.HasBytes() || type.Is(TypeKind::kNull);
    // What a column has shown holds for its later blocks, the last of which may be too short to show it again.
    NumberStyle& style = rules_[slot].number_style;
    const bool has_fractions = type.IsFloating() || type.Is(TypeKind::kDecimal);
    if (style == NumberStyle::kUnknown && has_fractions && !request_.options.csv.is_sheet &&
        PointsIn(cells) == Points::kDecimal)
      style = NumberStyle::kLikelyPoint;
    if (!request_.options.csv.is_sheet || (takes_any_cell && !request_.reads_only_text))
      return ConvertCells(cells, type, rules_[slot], misfits_);
    const SheetCells& sheet = SplitSheetCells(cells, field);
    return takes_any_cell ? ConvertCells(sheet.texts(), type, rules_[slot], misfits_)
                          : sheet.Convert(type, rules_[slot], misfits_);
  }

  Result<BatchPtr> Convert(ReadFaults& faults) {
    const std::span<const CsvRecord> records = scanner_.records();
    const std::vector<size_t> misquoted = CheckRecords(faults);
    for (const size_t field : columns_.extras) {
      const Cells cells = scanner_.Column(records, field);
      for (size_t row = 0; row < cells.size(); ++row) {
        if (cells[row].data() == nullptr || (cells[row].empty() && columns_.is_unnamed[field])) continue;
        AppendJsonString(cells[row], faults.emplace_back(At(row, field, {ReadFault::Kind::kExtra})).json);
      }
    }

    arrow::ArrayDataVector arrays;
    arrays.reserve(request_.columns.size());
    for (size_t i = 0; i < request_.columns.size(); ++i) {
      const ReadColumn& column = request_.columns[i];
      const std::optional<size_t> field = columns_.fields[i];
      if (single_variant_ && EqualsIgnoreCase(column.name, *single_variant_)) {
        arrays.push_back(TRY(RecordsAsVariants())->data());
        continue;
      }
      if (!field) {
        arrays.push_back(TRY(RepeatValue(column.type, column.if_missing, std::ssize(records)))->data());
        continue;
      }
      const std::span<std::string_view> cells = scanner_.Column(records, *field);
      for (const size_t row : misquoted) {
        if (records[row].misquoted_field == *field + 1) cells[row] = scanner_.RawField(records[row], *field);
      }
      CheckLengths(cells, *field, faults);
      arrays.push_back(TRY(ConvertColumn(cells, *field, i)));
      for (const auto [row, misfit] : misfits_) {
        ReadFault& fault =
            faults.emplace_back(At(row, *field, MisfitFault(misfit, cells[row], column.type, rules_[i])));
        if (!layout_.has_header && scanner_.OffsetOf(records[row]) == layout_.data_offset)
          fault.why += " If this line is a header, set header to 'true'.";
      }
    }
    return arrow::RecordBatch::Make(schema_, std::ssize(records), std::move(arrays));
  }

  Result<ArrayPtr> RecordsAsVariants() {
    const std::span<const CsvRecord> records = scanner_.records();
    // The scanner has the cells of only one column at a time.
    std::vector<std::vector<Value>> fields(width());
    for (size_t field = 0; field < width(); ++field) {
      for (const std::string_view cell : scanner_.Column(records, field))
        fields[field].push_back(cell.data() == nullptr ? Value() : cell);
    }
    VariantBuilder builder;
    std::vector<Value> variants;
    for (size_t row = 0; row < records.size(); ++row) {
      builder.Start();
      builder.Open();
      for (size_t field = 0; field < width(); ++field) {
        const Value& cell = fields[field][row];
        if (cell.is_null() && columns_.is_unnamed[field]) continue;
        builder.NextField(columns_.names[field]);
        cell.is_null() ? builder.AddNull() : builder.AddUntyped(cell.text());
      }
      builder.CloseObject();
      variants.emplace_back(TRY(FinishVariant(builder)));
    }
    return ArrayFromValues(TypeKind::kVariant, variants);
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
    fault.path = {field < width() ? columns_.names[field] : PositionalName(field)};
    fault.column_number = field + 1;
    fault.lines_down =
        std::ranges::count(scanner_.RawText(record).substr(0, start), request_.options.line_end.value_or('\n'));
    return fault;
  }

  void ReportFooter(size_t row, ReadFaults& faults) {
    const int64_t rows = footer_.value_or(CsvFooter()).rows;
    faults.push_back({.row = static_cast<int64_t>(row),
                      .why = Format("{} looks like a total or a note, and not like a record. To drop the last {}, set "
                                    "skipFooter to {}; to load every row, set it to 0.",
                                    Quoted(scanner_.RawText(scanner_.records()[row])),
                                    rows == 1 ? "row" : Format("{} rows", rows), rows),
                      .is_footer = true});
  }

  void ReportSwallowedLines(ReadFaults& faults) {
    const std::span<const CsvRecord> records = scanner_.records();
    size_t next = 0;
    for (const uint32_t offset : scanner_.inner_lines()) {
      if (next == records.size() || records[next].start > offset) continue;
      while (next < records.size() && records[next].start <= offset) ++next;
      const CsvRecord& record = records[next - 1];
      // The line end may be in a record that was passed over.
      if (offset - record.start < scanner_.RawText(record).size() && IsWhole(record) && !IsInFooter(record))
        ReportSwallowedLines(next - 1, offset - record.start, faults);
    }
  }

  void ReportSwallowedLines(size_t row, size_t line_end, ReadFaults& faults) {
    const CsvRecord& record = scanner_.records()[row];
    const std::optional<size_t> field = FindSwallowedLines(scanner_, record, line_end);
    if (!field) return;
    const std::string_view remedy =
        scanner_.IsQuoted(record, *field)
            ? "lines that each look like a record. If quotes are ordinary text, set quote to ''; if the value does "
              "span lines, set multiLine to 'true'."
            : "lines, as it ends in an escape. If that is ordinary text, leave out the option escape.";
    faults.push_back(
        At(row, *field, {.why = Format("{} spans {}", Quoted(scanner_.RawField(record, *field)), remedy)}));
  }

  void ReportMisshapen(size_t row, ReadFaults& faults) {
    const CsvRecord& record = scanner_.records()[row];
    const std::string remedy = RemedyFor(scanner_, record, width());
    if (record.misquoted_field != 0) {
      const size_t field = record.misquoted_field - 1;
      faults.push_back(At(row, field,
                          {.why = Format("text follows the closing quote in {}. {}",
                                         Quoted(scanner_.RawField(record, field)), remedy)}));
      return;
    }
    std::string why = Format("the record {} has {} fields, but the {} has {}. {}", Quoted(scanner_.RawText(record)),
                             record.fields, layout_.has_header ? "header" : "first row", width(), remedy);
    if (record.fields < width()) faults.push_back(At(row, record.fields, {.why = why, .is_short = true}));
    for (size_t field = width(); field < record.fields; ++field) {
      ReadFault& fault =
          faults.emplace_back(At(row, field, {.kind = ReadFault::Kind::kSurplus, .why = std::exchange(why, {})}));
      AppendJsonString(scanner_.Cell(record, field), fault.json);
    }
  }

  const ReadRequest& request_;
  const std::optional<std::string>& single_variant_ = request_.options.schema.single_variant;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<TextRules> rules_;
  // Of those rules, at the start of a file.
  std::vector<NumberStyle> styles_;
  // In columns of text alone, a row of totals harms no sum.
  const bool minds_totals_ =
      request_.options.infer_types || std::ranges::any_of(request_.columns, &DataType::IsNumeric, &ReadColumn::type);
  CsvScanner scanner_;
  CsvScanner footer_scanner_;
  std::vector<CellMisfit> misfits_;
  SheetCells sheet_cells_;

  CsvColumns columns_;
  // The layout that `columns_` was matched for, if any.
  bool is_matched_ = false;
  std::vector<std::string> matched_names_;
  bool matched_has_header_ = false;

  InputFile* file_ = nullptr;
  CsvLayout layout_;
  std::optional<CsvFooter> footer_;
  ReadSummary summary_;
  int64_t range_end_ = INT64_MAX;
  bool done_ = true;
};

}  // namespace

std::unique_ptr<FileReader> NewCsvReader(const ReadRequest& request, TextDeriver derive) {
  return std::make_unique<CsvReader>(request, std::move(derive));
}

}  // namespace lakeload
