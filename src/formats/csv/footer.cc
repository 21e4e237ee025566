#include "formats/csv/footer.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <ranges>

#include "formats/csv/cell_shape.h"

namespace lakeload {
namespace {

enum class RowKind : uint8_t {
  kData,
  kNote,
  kTotal,
  // A few numbers among empty cells: sums without a label, if no other row is like that.
  kBareNumbers,
};

RowKind KindOf(CsvScanner& scanner, const CsvRecord& record, size_t columns) {
  size_t filled = 0;
  size_t numbers = 0;
  size_t texts = 0;
  TotalLabel label = TotalLabel::kNone;
  for (size_t field = 0; field < record.fields; ++field) {
    if (!scanner.IsFilled(record, field)) continue;
    const std::string_view cell = scanner.Cell(record, field);
    if (filled++ == 0) label = AsTotalLabel(cell);
    // Nearly every row ends here.
    if (label == TotalLabel::kNone && filled > 1 && scanner.IsFilled(record, 0)) return RowKind::kData;
    const CellShape shape = ShapeOf(cell);
    numbers += shape == CellShape::kNumber ? 1 : 0;
    texts += shape == CellShape::kText ? 1 : 0;
  }
  const bool lacks_cells = filled < columns;
  if (label == TotalLabel::kSure && (numbers > 0 || lacks_cells)) return RowKind::kTotal;
  if (label == TotalLabel::kPossible && lacks_cells && numbers > 0 && texts == 1) return RowKind::kTotal;
  if (numbers == filled && 3 * filled <= columns && !scanner.IsFilled(record, 0)) return RowKind::kBareNumbers;
  // With two columns, a row of one text is too usual.
  return filled == 1 && texts == 1 && (columns > 2 || record.fields < columns) ? RowKind::kNote : RowKind::kData;
}

size_t FirstFilled(CsvScanner& scanner, const CsvRecord& record) {
  size_t field = 0;
  while (field < record.fields && !scanner.IsFilled(record, field)) ++field;
  return field;
}

struct LastRow {
  int64_t offset = 0;
  RowKind kind = RowKind::kData;
  bool follows_gap = false;
  bool is_whole = false;
  size_t first_filled = 0;
};

// The last `count` rows that hold anything, of those from the scanner's place on.
Result<std::deque<LastRow>> ReadLastRows(CsvScanner& scanner, size_t columns, size_t count, bool tells_kinds) {
  std::deque<LastRow> rows;
  std::optional<int64_t> end;
  while (TRY(scanner.NextBlock(kBlockBytes))) {
    std::vector<CsvRecord>& records = scanner.records();
    std::erase_if(records, [&](const CsvRecord& record) { return scanner.IsBlank(record); });
    for (size_t i = 0; i < records.size(); ++i) {
      const CsvRecord& record = records[i];
      if (records.size() - i <= count) {
        rows.push_back({scanner.OffsetOf(record), tells_kinds ? KindOf(scanner, record, columns) : RowKind::kData,
                        end && scanner.HasGap(*end, record), record.fields == columns && record.misquoted_field == 0,
                        FirstFilled(scanner, record)});
      }
      end = scanner.EndOf(record);
    }
    while (rows.size() > count) rows.pop_front();
  }
  return rows;
}

// Of a large file, only the end is read, unless that start turns out to lie inside quotes.
Result<std::deque<LastRow>> LastRowsOf(CsvScanner& scanner, const CsvLayout& layout, size_t count, bool tells_kinds,
                                       int64_t file_size) {
  constexpr int64_t kTailBytes = 1 << 20;
  constexpr size_t kRowsToCheck = 8;
  const size_t columns = layout.names.size();
  if (scanner.window().IsSeekable() && file_size - kTailBytes > layout.data_offset) {
    TRY(scanner.Seek(file_size - kTailBytes, layout.syntax));
    TRY(scanner.window().SkipLine());
    std::deque<LastRow> rows =
        ReadLastRows(scanner, columns, count + kRowsToCheck, tells_kinds).value_or(std::deque<LastRow>());
    if (rows.size() == count + kRowsToCheck &&
        std::ranges::all_of(rows | std::views::take(kRowsToCheck), &LastRow::is_whole)) {
      rows.erase(rows.begin(), rows.begin() + kRowsToCheck);
      return rows;
    }
  }
  TRY(scanner.Seek(layout.data_offset, layout.syntax));
  return ReadLastRows(scanner, columns, count, tells_kinds);
}

}  // namespace

bool MayBeInFooter(CsvScanner& scanner, const CsvRecord& record, size_t columns) {
  return KindOf(scanner, record, columns) != RowKind::kData;
}

Result<CsvFooter> FindCsvFooter(CsvScanner& scanner, const CsvLayout& layout, const CsvOptions& options,
                                int64_t file_size) {
  constexpr size_t kLongestFooter = 32;
  const size_t count = options.skip_footer ? static_cast<size_t>(*options.skip_footer) : kLongestFooter;
  const std::deque<LastRow> rows = TRY(LastRowsOf(scanner, layout, count, !options.skip_footer, file_size));
  if (options.skip_footer) return rows.empty() ? CsvFooter() : CsvFooter{rows.front().offset, std::ssize(rows)};

  CsvFooter footer;
  // Some programs put an empty line after every row.
  const bool gaps_are_usual =
      std::ranges::any_of(rows, [](const LastRow& row) { return row.kind == RowKind::kData && row.follows_gap; });
  const bool bare_numbers_are_sums = std::ranges::count(rows, RowKind::kBareNumbers, &LastRow::kind) == 1 &&
                                     std::ranges::count(rows, RowKind::kData, &LastRow::kind) > 2;
  for (auto row = rows.rbegin(); row != rows.rend() && row->kind != RowKind::kData; ++row) {
    // Sums do not share their column with a lone text.
    const auto is_text_there = [&](const LastRow& other) {
      return other.kind == RowKind::kNote && other.first_filled == row->first_filled;
    };
    if (row->kind == RowKind::kBareNumbers && (!bare_numbers_are_sums || std::ranges::any_of(rows, is_text_there)))
      break;
    if (row->kind != RowKind::kNote || (row->follows_gap && !gaps_are_usual))
      footer = {row->offset, row - rows.rbegin() + 1};
  }
  return footer;
}

}  // namespace lakeload
