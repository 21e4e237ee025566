#include "formats/excel/sheet_file.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "base/text.h"
#include "formats/excel/cell_parser.h"

namespace lakeload {
namespace {

std::pair<int64_t, int64_t> ReadingOrder(CellPlace place) { return {place.row, place.column}; }

bool IsInteger(std::string_view text) {
  return std::ranges::all_of(text.substr(text.starts_with('-') ? 1 : 0), IsDigit);
}

class Outliner final : private CellParser {
 public:
  Outliner(InputFile& file, const Workbook& book, const Sheet& sheet, const CellRange& range)
      : CellParser(file, book, sheet), outline_{.range = range, .has_reals = std::vector<bool>(kSheetColumns + 1)} {}

  Result<SheetOutline> Run() {
    while (TRY(ParseMore())) {
    }
    ++rows_by_width_[width_];
    rows_by_width_[0] = 0;
    for (int64_t most = 0; const auto& [width, rows] : rows_by_width_) {
      if (rows >= most) outline_.usual_width = width;
      most = std::max(most, rows);
    }
    std::ranges::sort(outline_.merged, {}, [](const CellRange& cells) { return ReadingOrder(cells.first); });
    CellRange& range = outline_.range;
    const std::vector<bool>& used = outline_.has_values;
    // Without a header, a stated range's first column is `_c0` even if it is empty.
    if (range.first.column == 1 && range.last.column == kSheetColumns && !used.empty())
      range.first.column = std::ranges::find(used, true) - used.begin();
    range.last.column = std::max(std::ssize(used) - 1, range.first.column - 1);
    return std::move(outline_);
  }

 private:
  void OnCell(const Cell& cell) override {
    if (!outline_.range.Holds(cell.place)) return;
    if (cell.kind == Cell::Kind::kUncomputed)
      return Refuse("has a formula without its result. Open the workbook in a spreadsheet program, and save it");
    if (std::exchange(row_, cell.place.row) != cell.place.row) ++rows_by_width_[std::exchange(width_, 0)];
    ++width_;
    if (cell.place.column >= std::ssize(outline_.has_values)) outline_.has_values.resize(cell.place.column + 1);
    outline_.has_values[cell.place.column] = true;
    if (cell.kind == Cell::Kind::kNumber && !IsInteger(cell.text)) outline_.has_reals[cell.place.column] = true;
  }

  void OnMergedCells(const CellRange& range) override {
    constexpr size_t kMostMerged = 16 << 20;
    if (outline_.merged.size() == kMostMerged) return Refuse("is followed by over 16 million merged ranges");
    outline_.merged.push_back(range);
  }

  SheetOutline outline_;
  std::map<size_t, int64_t> rows_by_width_;
  int64_t row_ = 0;
  size_t width_ = 0;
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

void AppendQuoted(std::string_view text, std::string& field) {
  field += '"';
  field += text.contains('"') ? ReplaceAll(text, "\"", "\"\"") : text;
  field += '"';
}

// For what is no text, but may be spelled with a comma, as a date in the user's pattern may.
void AppendPlain(std::string_view text, std::string& field) {
  if (text.find_first_of(",\"") != std::string_view::npos) return AppendQuoted(text, field);
  field += text;
}

class SheetText final : public ByteStream, private CellParser {
 public:
  SheetText(InputFile& file, const Workbook& book, const Sheet& sheet, const SheetOutline& outline,
            const ReadOptions& options)
      : CellParser(file, book, sheet),
        book_(book),
        outline_(outline),
        range_(outline.range),
        rules_(options.text),
        columns_(range_.last.column - range_.first.column + 1),
        unmet_merged_(outline.merged),
        is_below_header_(options.csv.header == false) {}

  Result<size_t> Read(std::span<char> into) override {
    while (text_.size() < into.size() && !at_end_) {
      at_end_ = !TRY(ParseMore());
      if (at_end_) EndRow(/*spreads=*/is_below_header_ && !IsFootnote());
    }
    const size_t size = text_.copy(into.data(), into.size());
    text_.erase(0, size);
    return size;
  }

 private:
  struct Column {
    // Of the current row.
    std::string field;
    // Of the latest merged cells that cover the column.
    std::shared_ptr<const std::string> merged_field;
    int64_t merged_until_row = 0;
    bool is_first_of_merged = false;
  };

  void AppendNumber(const Cell& cell, std::string& field) {
    constexpr double kLastSerial = 2'958'466;
    constexpr double kLeastLongId = 1e15;
    static const NumberFormat kGeneral;
    const NumberFormat& format = cell.style < book_.styles.size() ? book_.formats[book_.styles[cell.style]] : kGeneral;
    double number = 0;
    if (std::from_chars(cell.text.begin(), cell.text.end(), number).ptr != cell.text.end()) Refuse("holds no number");
    if (format.style() != CellStyle::kNumber && number >= 0 && number < kLastSerial) {
      AppendPlain(DatetimeCellText(number, format.style(), book_.counts_from_1904, rules_), field);
    } else if (const std::optional<std::string> code = format.ShowAsCode(number)) {
      AppendQuoted(*code, field);
    } else if (std::abs(number) >= kLeastLongId && !outline_.has_reals[cell.place.column] && IsInteger(cell.text)) {
      // Programs other than Excel write long ids with all of their digits.
      field += cell.text;
    } else {
      field += format.Spell(number, cell.text);
    }
  }

  void AppendField(const Cell& cell, std::string& field) {
    if (cell.kind == Cell::Kind::kText) AppendQuoted(cell.text, field);
    if (cell.kind == Cell::Kind::kLiteral) AppendPlain(cell.text, field);
    if (cell.kind == Cell::Kind::kNumber) AppendNumber(cell, field);
  }

  // A workbook keeps the value of merged cells in the first of them.
  void NoteIfMerged(const Cell& cell) {
    while (!unmet_merged_.empty() && ReadingOrder(unmet_merged_.front().first) < ReadingOrder(cell.place))
      unmet_merged_ = unmet_merged_.subspan(1);
    if (unmet_merged_.empty() || ReadingOrder(unmet_merged_.front().first) != ReadingOrder(cell.place)) return;
    const CellRange& merged = unmet_merged_.front();
    const auto field = std::make_shared<std::string>();
    AppendField(cell, *field);
    const int64_t first = std::max(merged.first.column, range_.first.column);
    for (int64_t number = first; number <= std::min(merged.last.column, range_.last.column); ++number) {
      // A column without any value only makes its neighbour wider.
      if (number > first && !outline_.has_values[number]) continue;
      Column& column = columns_[number - range_.first.column];
      column.merged_field = field;
      column.merged_until_row = merged.last.row;
      column.is_first_of_merged = number == first;
    }
  }

  void OnCell(const Cell& cell) override {
    if (cell.place.row != row_) EndRow(/*spreads=*/is_below_header_);
    row_ = cell.place.row;
    NoteIfMerged(cell);
    if (!range_.Holds(cell.place)) return;
    has_value_ = true;
    AppendField(cell, columns_[cell.place.column - range_.first.column].field);
  }

  // Of the last row: whether it is one text, merged over the whole of a table.
  [[nodiscard]] bool IsFootnote() const {
    const auto is_in_first = [&](const Column& column) {
      return column.merged_until_row >= row_ && column.merged_field == columns_[0].merged_field;
    };
    return columns_.size() > 2 && columns_[0].field.starts_with('"') && std::ranges::all_of(columns_, is_in_first);
  }

  // A row without a value of its own stays empty, or a record that is two rows high would be read twice. A title, a
  // group's name or a footnote does not spread sideways, so that it cannot pass for the header or for a record.
  void EndRow(bool spreads) {
    if (!std::exchange(has_value_, false)) return;
    text_.append(row_ - std::exchange(line_, row_), kSheetRowEnd);
    size_t width = 0;
    for (Column& column : columns_) {
      const bool is_merged = column.merged_until_row >= row_ && (column.is_first_of_merged || spreads);
      const std::string& field = is_merged ? *column.merged_field : column.field;
      if (&column != columns_.data()) text_ += ',';
      text_ += field;
      width += field.empty() ? 0 : 1;
      column.field.clear();
    }
    is_below_header_ |= width >= outline_.usual_width;
  }

  const Workbook& book_;
  const SheetOutline& outline_;
  const CellRange& range_;
  const TextRules& rules_;
  std::vector<Column> columns_;
  std::span<const CellRange> unmet_merged_;
  bool is_below_header_;
  std::string text_;
  // The row that is being gathered, and the last that was written.
  int64_t row_ = 0;
  int64_t line_ = 1;
  bool has_value_ = false;
  bool at_end_ = false;
};

}  // namespace

Status SheetFile::FindOutline() {
  if (!outline_) outline_ = TRY(Outliner(*this, book_, sheet_, range_).Run());
  return {};
}

std::unique_ptr<ByteStream> SheetFile::OpenCsv(const ReadOptions& options) {
  return std::make_unique<SheetText>(*this, book_, sheet_, *outline_, options);
}

}  // namespace lakeload
