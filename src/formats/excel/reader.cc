#include "formats/excel/reader.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "formats/csv/reader.h"
#include "formats/excel/package.h"
#include "formats/excel/workbook.h"
#include "formats/text_window.h"

// A sheet is read as the CSV that holds its values, so headers, titles, inference and faults are all as for CSV.

namespace lakeload {
namespace {

// No cell's line break is taken for it, so a line's number is its row's.
constexpr char kRowEnd = '\x1E';

// Gives the cells that hold something, in order.
class CellParser : public XmlHandler {
 public:
  CellParser(InputFile& file, const Workbook& book) : file_(file), book_(book) {}

  // False at the end of the sheet.
  Result<bool> ParseMore() {
    if (book_.sheet_part.empty()) return false;
    if (!part_) part_ = TRY(WorkbookPart::Open(file_, book_.sheet_part, *this));
    if (!part_) return DamagedWorkbookFailure(file_, "it lacks the sheet's cells");
    const bool has_more = TRY(part_->ParseMore());
    if (error_) return Failure(*error_);
    return has_more;
  }

 protected:
  struct Cell {
    CellPlace place;
    bool is_number = false;
    CellStyle style = CellStyle::kNumber;
    std::string_view text;
  };

  virtual void OnCell(const Cell& cell) = 0;

  void Refuse(std::string_view why) {
    if (!error_)
      error_ = DamagedWorkbookFailure(file_, Format("the cell in row {}, column {} {}", place_.row, place_.column, why))
                   .error();
  }

 private:
  static size_t ToIndex(std::string_view text) {
    size_t index = text.empty() ? 0 : SIZE_MAX;
    std::from_chars(text.begin(), text.end(), index);
    return index;
  }

  void OnStart(std::string_view name, Attributes attributes) override {
    name = LocalName(name);
    in_phonetics_ |= name == "rPh";
    in_value_ = (name == "v" || name == "t") && !in_phonetics_;
    has_formula_ |= name == "f";
    if (name != "row" && name != "c") return;
    const CellPlace next = name == "row" ? CellPlace{0, place_.row + 1} : CellPlace{place_.column + 1, place_.row};
    const std::string_view reference = AttributeOf(attributes, "r");
    const CellPlace stated = reference.empty() ? next : CellPlace::Parse(reference).value_or(CellPlace());
    if (stated.row < next.row || stated.column < next.column || stated.row > kSheetRows ||
        stated.column > kSheetColumns)
      Refuse("is followed by one that is out of place");
    place_ = stated;
    kind_ = AttributeOf(attributes, "t");
    style_ = ToIndex(AttributeOf(attributes, "s"));
    value_.clear();
    has_formula_ = false;
  }

  void OnText(std::string_view text) override {
    if (in_value_ && !error_) value_ += text;
    if (value_.size() > kMaxRecordBytes) Refuse("is over 256 MiB, which is the limit");
  }

  void OnEnd(std::string_view name) override {
    name = LocalName(name);
    in_value_ = false;
    in_phonetics_ &= name != "rPh";
    const bool is_wanted = place_.row >= book_.first.row && place_.row <= book_.last.row &&
                           place_.column >= book_.first.column && place_.column <= book_.last.column;
    if (name != "c" || error_ || !is_wanted) return;
    if (has_formula_ && value_.empty() && kind_ != "str")
      Refuse("has a formula without its result. Open the workbook in a spreadsheet program, and save it");
    Cell cell{place_, kind_.empty() || kind_ == "n",
              style_ < book_.styles.size() ? book_.styles[style_] : CellStyle::kNumber, value_};
    if (value_.empty()) return;
    if (kind_ == "s") {
      const size_t index = ToIndex(value_);
      if (index >= book_.string_ends.size()) return Refuse("names a string that the workbook lacks");
      const size_t begin = index == 0 ? 0 : book_.string_ends[index - 1];
      cell.text = std::string_view(book_.strings).substr(begin, book_.string_ends[index] - begin);
    } else if (kind_ == "b") {
      cell.text = value_ == "1" || value_ == "true" ? "true" : "false";
    } else if (!cell.is_number) {
      AppendCellText(std::exchange(value_, {}), value_);
      cell.text = value_;
    }
    if (!cell.text.empty()) OnCell(cell);
  }

  InputFile& file_;
  const Workbook& book_;
  std::unique_ptr<WorkbookPart> part_;
  std::optional<Error> error_;
  CellPlace place_;
  std::string kind_;
  size_t style_ = 0;
  std::string value_;
  bool has_formula_ = false;
  bool in_value_ = false;
  bool in_phonetics_ = false;
};

// What a sheet says of its own size is often wrong.
struct UsedColumns final : CellParser {
  using CellParser::CellParser;

  void OnCell(const Cell& cell) override {
    first = std::min(first, cell.place.column);
    last = std::max(last, cell.place.column);
  }

  int64_t first = kSheetColumns;
  int64_t last = 0;
};

std::string DatetimeCellText(double serial, CellStyle style, bool from_1904, const TextRules& rules) {
  // A serial is exact to about a microsecond, and Excel shows milliseconds at most.
  const int64_t micros = std::llround(serial * 86'400'000) * 1000;
  if (style == CellStyle::kTime && (serial < 366 || from_1904)) {
    const std::string clock = TimestampToText(micros % kMicrosPerHour);
    return Format("{:02}{}", micros / kMicrosPerHour, std::string_view(clock).substr(clock.find(':')));
  }
  // Excel takes 1900 for a leap year.
  const int64_t first_day = from_1904 ? ToDays({1904, 1, 1}) : ToDays({1899, 12, serial < 61 ? 31 : 30});
  const int64_t local = micros + (first_day * kMicrosPerDay);
  const bool is_date = micros % kMicrosPerDay == 0 && style == CellStyle::kDate;
  // The option is meant for text cells, but will be applied to this one too.
  for (const auto* pattern :
       {is_date ? &rules.date_pattern : &rules.timestamp_pattern, &rules.timestamp_pattern, &rules.date_pattern}) {
    const std::string text = *pattern ? (*pattern)->Print(local, {}) : "";
    const std::optional<DatetimeText> again = *pattern ? (*pattern)->Parse(text) : std::nullopt;
    if (again && again->To(TypeKind::kTimestampNtz, {}) == local) return text;
  }
  return is_date ? DateToText(FloorDiv(local, kMicrosPerDay)) : TimestampToText(local);
}

class SheetText final : public ByteStream, private CellParser {
 public:
  SheetText(InputFile& file, const Workbook& book, const TextRules& rules)
      : CellParser(file, book), book_(book), rules_(rules) {}

  Result<size_t> Read(std::span<char> into) override {
    while (text_.size() < into.size() && !at_end_) {
      at_end_ = !TRY(ParseMore());
      if (at_end_) EndRow();
    }
    const size_t size = text_.copy(into.data(), into.size());
    text_.erase(0, size);
    return size;
  }

 private:
  void EndRow() {
    if (column_ > 0) text_.append(book_.last.column - std::exchange(column_, 0), ',');
  }

  std::string NumberText(const Cell& cell) {
    constexpr double kLastSerial = 2'958'466;
    double number = 0;
    if (std::from_chars(cell.text.begin(), cell.text.end(), number).ptr != cell.text.end()) Refuse("holds no number");
    if (cell.style != CellStyle::kNumber && number >= 0 && number < kLastSerial)
      return DatetimeCellText(number, cell.style, book_.counts_from_1904, rules_);
    std::array<char, 64> digits{};
    const bool is_moderate = number == 0 || (std::abs(number) < 1e15 && std::abs(number) > 1e-9);
    char* const end = std::to_chars(digits.begin(), digits.end(), number,
                                    is_moderate ? std::chars_format::fixed : std::chars_format::scientific)
                          .ptr;
    if (rules_.number_style == NumberStyle::kComma) std::ranges::replace(digits, '.', ',');
    return {digits.data(), end};
  }

  void OnCell(const Cell& cell) override {
    if (cell.place.row > row_) {
      EndRow();
      text_.append(cell.place.row - std::exchange(row_, cell.place.row), kRowEnd);
    }
    text_.append(cell.place.column - std::max(column_, book_.first.column), ',');
    column_ = cell.place.column;
    text_ += '"';
    text_ += cell.is_number ? NumberText(cell) : ReplaceAll(cell.text, "\"", "\"\"");
    text_ += '"';
  }

  const Workbook& book_;
  const TextRules& rules_;
  std::string text_;
  int64_t row_ = 1;
  int64_t column_ = 0;
  bool at_end_ = false;
};

class ExcelReader final : public FileReader {
 public:
  explicit ExcelReader(const ReadRequest& request) : request_(request), skip_rows_(request.options.csv.skip_rows) {
    request_.options.csv.separator = ",";
    request_.options.line_end = kRowEnd;
    csv_ = NewCsvReader(
        request_, [this](InputFile& file) { return std::make_unique<SheetText>(file, book_, request_.options.text); });
  }

  Status Start(InputFile& file, const ByteRange& range) override {
    TRY(Open(file, range));
    return csv_->Start(file, range);
  }
  Result<BatchPtr> Next(ReadFaults& faults) override { return csv_->Next(faults); }
  Result<int64_t> LineOf(int64_t row) override { return csv_->LineOf(row); }
  Result<std::string> RecordOf(int64_t row) override { return csv_->RecordOf(row); }
  [[nodiscard]] const ReadSummary& summary() const override {
    summary_ = csv_->summary();
    if (has_other_sheets_) summary_.Note("Read only the first of several sheets (dataAddress names another)");
    return summary_;
  }

  Status Survey(InputFile& file, const ByteRange& range, SurveyDepth depth, SchemaEvidence& evidence,
                const Monitor& monitor) override {
    TRY(Open(file, range));
    return csv_->Survey(file, range, depth, evidence, monitor);
  }

 private:
  Status Open(InputFile& file, const ByteRange& range) {
    book_ = range.begin == 0 ? TRY(Workbook::Open(file, request_.options.excel)) : Workbook();
    std::optional<std::pair<int64_t, int64_t>> used;
    std::string chosen = book_.sheet_part;
    std::vector<std::string> parts = book_.later_parts;
    parts.insert(parts.begin(), chosen);
    has_other_sheets_ = false;
    for (const std::string& part : parts) {
      book_.sheet_part = part;
      UsedColumns sheet(file, book_);
      while (!(used && sheet.last > 0) && TRY(sheet.ParseMore())) {
      }
      if (sheet.last == 0) continue;
      has_other_sheets_ = used.has_value();
      if (has_other_sheets_) break;
      used = {sheet.first, sheet.last};
      chosen = part;
    }
    book_.sheet_part = chosen;
    // Without a header, a stated range's first column is `_c0` even if it is empty.
    if (book_.first.column == 1 && book_.last.column == kSheetColumns && used) book_.first.column = used->first;
    if (used) book_.last.column = used->second;
    request_.options.csv.skip_rows = skip_rows_ + book_.first.row - 1;
    return {};
  }

  ReadRequest request_;
  int64_t skip_rows_;
  Workbook book_;
  bool has_other_sheets_ = false;
  mutable ReadSummary summary_;
  std::unique_ptr<FileReader> csv_;
};

}  // namespace

std::unique_ptr<FileReader> NewExcelReader(const ReadRequest& request) {
  return std::make_unique<ExcelReader>(request);
}

}  // namespace lakeload
