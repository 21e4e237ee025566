#include "formats/csv/sample.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "formats/csv/cell_shape.h"

namespace lakeload {
namespace {

constexpr size_t kSampleRows = 40;
constexpr size_t kRowsToCompare = 12;

bool IsYear(std::string_view cell) {
  return cell.size() == 4 && std::ranges::all_of(cell, IsDigit) && cell >= "1800" && cell <= "2200";
}

// The letters of a code, which those of one column tend to share.
std::string_view PrefixOf(std::string_view code) { return code.substr(0, code.find_first_of("0123456789")); }

// How the cells below one compare with it.
struct Below {
  size_t filled = 0;
  size_t values = 0;
  size_t same_shape = 0;
  size_t equal = 0;
  size_t years = 0;

  void Add(std::string_view cell, std::string_view top, CellShape top_shape) {
    const CellShape shape = ShapeOf(cell);
    if (shape == CellShape::kNone) return;
    ++filled;
    values += shape != CellShape::kText ? 1 : 0;
    const bool is_alike = shape != CellShape::kCode || PrefixOf(cell) == PrefixOf(top) || cell.size() == top.size();
    same_shape += shape == top_shape && is_alike ? 1 : 0;
    equal += cell == top ? 1 : 0;
    years += IsYear(cell) ? 1 : 0;
  }
};

}  // namespace

Result<CsvSample> CsvSample::Read(CsvScanner& scanner, const CsvOptions& options, int64_t offset,
                                  std::string separator) {
  const bool has_escape = options.escape && options.escape != options.quote;
  CsvSample sample(scanner, {.separator = std::move(separator), .escapes_unquoted = has_escape});
  const Status read = sample.ReadRows(offset);
  // Spark escapes only inside quotes, and leaves a path such as C:\\dir as it is.
  if (has_escape && (!read || sample.has_unknown_escape_)) {
    sample.syntax_.escapes_unquoted = false;
    TRY(sample.ReadRows(offset));
  } else {
    TRY(Status(read));
  }
  const bool may_have_spaces = !options.separator && std::ranges::any_of(sample.rows_, &Row::has_spaces);
  if (!may_have_spaces) return sample;
  CsvSample spaced = sample;
  spaced.syntax_.has_spaces = true;
  return spaced.ReadRows(offset) && spaced.ShowsSpaces() ? spaced : sample;
}

Status CsvSample::ReadRows(int64_t offset) {
  rows_.clear();
  rows_.reserve(kSampleRows);
  TRY(scanner_->Seek(offset, syntax_));
  while (rows_.size() < kSampleRows) {
    const Result<bool> more = scanner_->NextBlock(1, kSampleRows);
    // A fault further down is reported when those rows are read.
    if (!more && rows_.empty()) return std::unexpected(more.error());
    if (!more.value_or(false)) break;
    for (const CsvRecord& record : scanner_->records()) {
      if (rows_.size() < kSampleRows && !scanner_->IsBlank(record)) AddRow(record);
    }
  }
  cells_.assign(rows_.size(), {});
  return {};
}

void CsvSample::AddRow(const CsvRecord& record) {
  Row row{.offset = scanner_->OffsetOf(record),
          .end = scanner_->EndOf(record),
          .fields = record.fields,
          .misquoted = record.misquoted_field != 0,
          .follows_gap = !rows_.empty() && scanner_->HasGap(rows_.back().end, record),
          .has_spaces = record.fields > 1};
  for (size_t field = 0; field < record.fields; ++field) {
    if (!scanner_->IsFilled(record, field)) continue;
    ++row.filled;
    row.width = field + 1;
    const std::string_view raw = scanner_->RawField(record, field);
    row.has_spaces &= field == 0 || raw.front() == ' ';
    if (syntax_.escapes_unquoted && !scanner_->IsQuoted(record, field))
      has_unknown_escape_ |= !scanner_->HasOnlyKnownEscapes(raw);
  }
  row.has_spaces &= row.width > 1;
  rows_.push_back(row);
}

size_t CsvSample::SecondGreatest(size_t Row::* count) const {
  size_t greatest = 0;
  size_t second = 0;
  for (const Row& row : rows_) {
    second = std::max(second, std::min(greatest, row.*count));
    greatest = std::max(greatest, row.*count);
  }
  return rows_.size() == 1 ? greatest : second;
}

// In the table's first row, and in most of the others.
bool CsvSample::ShowsSpaces() const {
  const size_t least = std::max<size_t>(table_width(), 2);
  auto table = rows_ | std::views::filter([&](const Row& row) { return row.width >= least; });
  return !table.empty() && table.front().has_spaces &&
         2 * std::ranges::count_if(table, &Row::has_spaces) > std::ranges::distance(table);
}

const std::vector<std::string>& CsvSample::Cells(size_t row) {
  std::vector<std::string>& cells = cells_[row];
  if (!cells.empty()) return cells;
  cells.resize(rows_[row].fields);
  // These bytes have been read once. Should that fail now, so will the reading of the rows.
  if (!scanner_->Seek(rows_[row].offset, syntax_) || !scanner_->NextBlock(1, 1).value_or(false)) return cells;
  for (size_t field = 0; field < cells.size(); ++field) {
    const std::string_view cell = scanner_->Cell(scanner_->records().front(), field);
    cells[field] = Trim(cell);
  }
  return cells;
}

size_t CsvSample::CountLabels(size_t row) {
  const std::vector<std::string>& cells = Cells(row);
  size_t labels = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    const bool is_merged =
        i > 0 && cells[i] == cells[i - 1] && (IsYear(cells[i]) || ShapeOf(cells[i]) != CellShape::kNumber);
    labels += !cells[i].empty() && !is_merged ? 1 : 0;
  }
  return labels;
}

CsvSample::Likeness CsvSample::LikenessOf(size_t row) {
  const std::vector<std::string>& cells = Cells(row);
  const bool has_years = std::ranges::count_if(cells, IsYear) > 1;
  Likeness likeness;
  for (size_t field = 0; field < cells.size(); ++field) {
    const CellShape shape = ShapeOf(cells[field]);
    if (shape == CellShape::kNone) continue;
    Below below;
    for (size_t other = row + 1; other < std::min(rows_.size(), row + 1 + kRowsToCompare); ++other) {
      // The header may come again.
      const bool is_repeat = !IsValue(shape) && Cells(other) == cells;
      if (field < rows_[other].fields && !is_repeat) below.Add(Cells(other)[field], cells[field], shape);
    }
    const bool is_above_values = below.values > 0 && 2 * below.values >= below.filled;
    // Tables of statistics have a column for each year.
    const bool names_a_year = has_years && IsYear(cells[field]) && below.years == 0 && row + 1 < rows_.size();
    bool is_value = below.equal > 1 || (below.equal == 1 && below.filled == 1 && row + 2 == rows_.size());
    if (shape == CellShape::kCode) is_value |= below.same_shape > 0;
    if (IsValue(shape)) is_value |= !names_a_year && (below.same_shape > 0 || !is_above_values);
    likeness.like_values += is_value ? 1 : 0;
    likeness.like_names += !is_value && is_above_values ? 1 : 0;
  }
  return likeness;
}

}  // namespace lakeload
