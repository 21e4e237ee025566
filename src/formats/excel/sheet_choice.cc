#include "formats/excel/sheet_choice.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.h"
#include "formats/excel/cell_parser.h"

namespace lakeload {
namespace {

constexpr std::string_view kAllSheets = "*";

// So that `Order Id` spells `order_id`.
std::string LettersAndDigits(std::string_view name) {
  std::string kept = ToLower(name);
  std::erase_if(kept, [](char c) { return IsAscii({&c, 1}) && !IsAsciiLetter(c) && !IsDigit(c); });
  return kept;
}

// What the first rows of a sheet look like.
struct SheetSample {
  const Sheet* sheet = nullptr;
  bool has_values = false;
  // Some row has several cells, and is no `Label: value`.
  bool has_columns = false;
  bool holds_table = false;
  // A title, and below it pairs such as `Author, Ann` and `Date, 2026-10-24`, which may be a table of two columns.
  bool looks_like_cover = false;
  // In its likeliest header.
  size_t known_names = 0;
};

class Sampler final : private CellParser {
 public:
  Sampler(InputFile& file, const Workbook& book, const Sheet& sheet, const CellRange& range,
          const std::set<std::string>& names)
      : CellParser(file, book, sheet), range_(range), names_(names), sample_{&sheet} {}

  Result<SheetSample> Run() {
    while (rows_ < kSampleRows && TRY(ParseMore())) {
    }
    EndRow();
    // In a table, the values below the header are of one kind.
    const bool has_number_column = text_pairs_ <= 1 && number_pairs_ > 1;
    sample_.looks_like_cover = has_title_ && has_only_pairs_ && !has_number_column && rows_ < kMostCoverRows;
    // Notes are never this long.
    sample_.holds_table |= rows_ >= kSampleRows;
    return sample_;
  }

 private:
  static constexpr int kSampleRows = 50;
  static constexpr int kMostCoverRows = 15;

  struct Row {
    int64_t number = 0;
    size_t cells = 0;
    std::set<std::string> known_names;
    bool starts_with_label = false;
    size_t texts = 0;
  };

  void OnCell(const Cell& cell) override {
    if (!range_.Holds(cell.place)) return;
    if (cell.place.row != row_.number) EndRow();
    if (rows_ >= kSampleRows) return;
    row_.number = cell.place.row;
    if (row_.cells++ == 0) row_.starts_with_label = Trim(cell.text).ends_with(':');
    has_only_pairs_ &= row_.cells == 2 || (row_.cells == 1 && cell.kind == Cell::Kind::kText);
    if (cell.kind != Cell::Kind::kText) return;
    ++row_.texts;
    if (std::string name = LettersAndDigits(cell.text); names_.contains(name)) row_.known_names.insert(std::move(name));
  }

  void EndRow() {
    const Row row = std::exchange(row_, {});
    if (row.cells == 0) return;
    if (++rows_ == 1) has_title_ = row.cells == 1;
    if (row.cells == 2) ++(row.texts == 2 ? text_pairs_ : number_pairs_);
    sample_.has_values = true;
    const bool has_columns = row.cells > 1 && !row.starts_with_label;
    sample_.has_columns |= has_columns;
    // One column is a table only if it holds numbers or dates, as notes look like one of text.
    table_rows_ = has_columns || row.texts == 0 ? table_rows_ + 1 : 0;
    sample_.holds_table |= table_rows_ > 1;
    const size_t known = row.starts_with_label ? 0 : row.known_names.size();
    if (known * 2 >= std::min(row.cells, names_.size())) sample_.known_names = std::max(sample_.known_names, known);
  }

  const CellRange& range_;
  const std::set<std::string>& names_;
  SheetSample sample_;
  Row row_;
  int rows_ = 0;
  // How many of the last rows look like a table's.
  int table_rows_ = 0;
  bool has_title_ = false;
  bool has_only_pairs_ = true;
  int text_pairs_ = 0;
  int number_pairs_ = 0;
};

const Sheet* FindSheet(const Workbook& book, std::string_view name) {
  const auto found =
      std::ranges::find_if(book.sheets, [&](const Sheet& sheet) { return EqualsIgnoreCase(sheet.name, name); });
  return found == book.sheets.end() ? nullptr : &*found;
}

std::string Unquoted(std::string_view name) {
  const bool is_quoted = name.size() > 1 && name.starts_with('\'') && name.ends_with('\'');
  return is_quoted ? ReplaceAll(name.substr(1, name.size() - 2), "''", "'") : std::string(name);
}

// Gives the sheet's name, if the address has one.
Result<std::optional<std::string>> ParseAddress(std::string_view address, const Workbook& book, CellRange& range) {
  if (FindSheet(book, Unquoted(address)) != nullptr) return Unquoted(address);
  const size_t mark = address.rfind('!');
  // `Q2` alone is a sheet's name.
  if (mark == std::string_view::npos && !address.contains(':')) return Unquoted(address);
  const std::optional<CellRange> stated = CellRange::Parse(ReplaceAll(address.substr(mark + 1), "$", ""));
  if (!stated) {
    return Fail("INVALID_OPTIONS.INVALID_VALUE", "The option dataAddress is {}, but it must be like Sheet1!A1:D9.",
                Quoted(address));
  }
  range = *stated;
  return mark == std::string_view::npos ? std::nullopt : std::optional(Unquoted(address.substr(0, mark)));
}

void ChooseOne(std::span<const SheetSample> samples, SheetChoice& choice) {
  const SheetSample& best = *std::ranges::max_element(samples, {}, [](const SheetSample& sample) {
    return std::tuple(sample.known_names, sample.holds_table, sample.holds_table && !sample.looks_like_cover);
  });
  choice.sheets = {best.sheet};
  if (samples.size() > 1)
    choice.note = Format("Read only the sheet {} (dataAddress names another, or * for all)", Quoted(best.sheet->name));
}

// Beside tables, a cover or a page of notes holds no rows.
void ChooseAll(std::span<const SheetSample> samples, SheetChoice& choice) {
  const bool has_columns = std::ranges::any_of(samples, &SheetSample::has_columns);
  std::vector<std::string> others;
  for (const SheetSample& sample : samples) {
    if (!has_columns || sample.has_columns || sample.holds_table || sample.known_names > 0) {
      choice.sheets.push_back(sample.sheet);
    } else {
      others.push_back(Quoted(sample.sheet->name));
    }
  }
  if (!others.empty()) choice.note = Format("Passed over sheets that hold no table ({})", Join(others, ", "));
}

}  // namespace

Result<SheetChoice> ChooseSheets(InputFile& file, const Workbook& book, const ExcelOptions& options,
                                 std::span<const std::string> known_names) {
  SheetChoice choice;
  const std::optional<std::string> named =
      options.data_address ? TRY(ParseAddress(*options.data_address, book, choice.range)) : std::nullopt;
  if (named && named != kAllSheets) {
    if (const Sheet* sheet = FindSheet(book, *named)) choice.sheets = {sheet};
    if (!choice.sheets.empty() || options.ignore_missing_sheet) return choice;
    const std::vector<std::string> names(std::from_range, book.sheets | std::views::transform(&Sheet::name));
    return Fail("EXCEL_SHEET_NOT_FOUND",
                "{} has no sheet {}, only {}. To pass over such workbooks, set ignoreMissingSheet to 'true'.",
                file.info().path, Quoted(*named), Join(names, ", "));
  }

  for (const Sheet& sheet : book.sheets) {
    if (!sheet.is_hidden) choice.sheets.push_back(&sheet);
  }
  if (choice.sheets.empty()) return DamagedWorkbookFailure(file, "it shows no sheet");
  if (choice.sheets.size() == 1) return choice;
  std::set<std::string> names;
  for (const std::string& name : known_names) names.insert(LettersAndDigits(name));
  names.erase("");
  std::vector<SheetSample> samples;
  for (const Sheet* sheet : std::exchange(choice.sheets, {})) {
    const SheetSample sample = TRY(Sampler(file, book, *sheet, choice.range, names).Run());
    if (sample.has_values) samples.push_back(sample);
  }
  if (!samples.empty()) (named ? ChooseAll : ChooseOne)(samples, choice);
  return choice;
}

}  // namespace lakeload
