#include "formats/csv/header.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/format.h"
#include "base/text.h"
#include "formats/names.h"

namespace lakeload {
namespace {

using SampleRow = CsvSample::Row;

class KnownNames {
 public:
  explicit KnownNames(const std::vector<std::string>& names) : names_(names) {}

  size_t CountIn(const std::vector<std::string>& cells) {
    size_t count = 0;
    for (size_t i = 0; i < cells.size(); ++i) {
      // A title in a merged cell stands in each of its columns.
      count += !cells[i].empty() && (i == 0 || cells[i] != cells[i - 1]) && Contains(cells[i]) ? 1 : 0;
    }
    return count;
  }

 private:
  bool Contains(const std::string& cell) {
    if (std::ranges::binary_search(names_, ToLower(cell))) return true;
    if (loose_keys_.empty()) {
      for (const std::string& name : names_) loose_keys_.insert(IsPositionalName(name) ? name : LooseKey(name));
    }
    const std::string key = LooseKey(cell);
    return !key.empty() && loose_keys_.contains(key);
  }

  const std::vector<std::string>& names_;
  std::set<std::string> loose_keys_;
};

size_t MostLabelsAbove(CsvSample& sample, size_t row) {
  size_t most = 0;
  for (size_t above = 0; above < row; ++above) most = std::max(most, sample.CountLabels(above));
  return most;
}

Failure SkipRowsFailure(const CsvSample& sample, size_t row, std::string_view finding, TextWindow& window) {
  const int64_t first = TRY(window.LineAt(sample.rows()[0].offset));
  const int64_t line = TRY(window.LineAt(sample.rows()[row].offset));
  const bool may_be_one_column = sample.rows()[0].fields == 1;
  return window.FailAt(sample.rows()[0].offset, kAmbiguousLayout,
                       Format(": {} If the table starts on line {}, set skipRows to {}; {}.", finding, line, line - 1,
                              may_be_one_column ? "if it has one column, set sep to a sign that it lacks"
                                                : Format("if it starts here, set skipRows to {}", first - 1)));
}

// The last row that is as wide as the table and has more labels than all above it, up to the first that lacks none.
std::optional<size_t> FindWiderRow(CsvSample& sample) {
  const std::span<const SampleRow> rows = sample.rows();
  // Under a title, there may be nothing but the header.
  const size_t width = std::max(sample.table_width(), rows.back().width > 2 ? size_t{2} : size_t{1});
  std::optional<size_t> found;
  size_t most_labels = sample.CountLabels(0);
  // Rows of group names are few. Many full rows with equal cells side by side are data.
  constexpr size_t kMostFullRows = 3;
  size_t full_rows = 0;
  for (size_t row = 1; row < rows.size() && most_labels < width && full_rows < kMostFullRows; ++row) {
    full_rows += rows[row - 1].filled >= width && (width == 2 || sample.CountLabels(row - 1) > 1) ? 1 : 0;
    if (rows[row].width >= width && rows[row].filled > most_labels && rows[row].filled > 1) {
      if (sample.LikenessOf(row).CouldBeData()) return found ? found : row;
      found = row;
    }
    most_labels = std::max(most_labels, sample.CountLabels(row));
  }
  return found;
}

// Lines of `key;value` may be as wide as the table. Then an empty line or a title, and a row of names, still show where
// it starts.
std::optional<size_t> FindNamesAfterGap(CsvSample& sample) {
  const std::span<const SampleRow> rows = sample.rows();
  for (size_t row = 1; row + 1 < rows.size(); ++row) {
    const bool is_set_apart = rows[row].follows_gap || (rows[row - 1].filled == 1 && rows[row].filled > 2);
    if (!is_set_apart || rows[row + 1].follows_gap || rows[row].filled < 2) continue;
    const CsvSample::Likeness likeness = sample.LikenessOf(row);
    if (likeness.like_values == 0 && likeness.like_names > 0 && sample.Cells(row) != sample.Cells(0) &&
        rows[row].filled >= sample.table_width())
      return row;
  }
  return std::nullopt;
}

// Whether `row` is surely the header, and not a row that has more in it than the header above has.
bool IsSurelyHeader(CsvSample& sample, size_t row) {
  const SampleRow& header = sample.rows()[row];
  const size_t labels_above = MostLabelsAbove(sample, row);
  const size_t like_names = sample.LikenessOf(row).like_names;
  const bool is_padded = sample.rows()[0].fields == header.fields;
  if (header.follows_gap || like_names > 1) return true;
  if (like_names == 1) return labels_above == 1 || labels_above + 1 < header.filled || !is_padded;
  // One column of `Doe, Jane` or of addresses also has a first line with fewer commas.
  return labels_above == 1 && (is_padded ? header.filled > 2 : header.filled > 2 && !header.has_spaces);
}

// Where a wider row shows that the first is a title, or the like.
Result<size_t> FindFirstRow(CsvSample& sample, bool has_header, TextWindow& window) {
  const std::span<const SampleRow> rows = sample.rows();
  const std::optional<size_t> wider = FindWiderRow(sample);
  if (!wider) {
    const std::optional<size_t> later = has_header ? FindNamesAfterGap(sample) : std::nullopt;
    if (!later) return 0;
    return SkipRowsFailure(sample, *later, "further down, another row of names is set apart.", window);
  }
  const size_t row = *wider;
  const CsvSample::Likeness likeness = sample.LikenessOf(row);
  const bool could_be_data = likeness.CouldBeData();
  if (has_header && !could_be_data && !rows[row].misquoted && IsSurelyHeader(sample, row)) {
    TRY(CheckRowsAbove(sample, row, window));
    return row;
  }
  // A header may leave columns unnamed, and a first row may lack values. Rows with other counts are reported as such.
  const bool is_padded = rows[0].fields >= rows[row].fields;
  const bool is_title = MostLabelsAbove(sample, row) == 1 && !sample.Cells(0)[0].empty();
  const bool is_even_below = rows.size() >= row + 2 && std::ranges::all_of(rows.subspan(row), [&](const auto& other) {
                               return other.Has(rows[row].fields);
                             });
  const bool ends_early = rows[0].width < rows[row].width;
  const bool is_in_doubt =
      is_padded ? has_header && (is_title || (!could_be_data && (likeness.like_names > 0 || ends_early)) ||
                                 (ends_early && rows[row].follows_gap))
                : is_title && is_even_below;
  if (!is_in_doubt) return 0;
  return SkipRowsFailure(sample, row,
                         Format("this line has {} of the {} fields that those below it have with the separator {}.",
                                sample.CountLabels(0), rows[row].fields, Quoted(sample.syntax().separator)),
                         window);
}

}  // namespace

TableStart FindKnownHeader(CsvSample& sample, const CsvOptions& options, const HeaderHints& hints) {
  constexpr size_t kMostWideRows = 3;
  if (options.header == false || hints.names.empty()) return {};
  const std::span<const SampleRow> rows = sample.rows();
  const size_t width = sample.table_width();
  KnownNames names(hints.names);
  TableStart best;
  size_t most_labels = 0;
  size_t wide_rows = 0;
  for (size_t row = 0; row < rows.size() && (wide_rows < kMostWideRows || width <= 2); ++row) {
    const size_t known = names.CountIn(sample.Cells(row));
    const size_t labels = sample.CountLabels(row);
    const bool is_wide = rows[row].width >= width;
    // By position, a row that is mistaken for the header would vanish; by name, it gives unknown columns.
    bool is_enough = hints.by_position ? known == labels && (labels > 1 || rows[row].fields == 1)
                                       : known * 2 >= std::min(labels, hints.names.size());
    is_enough |= options.header == true && (row == 0 ? labels > 1 && is_wide : known > 1);
    // Below rows as full as itself, a row may be data that happens to spell a name or two.
    if (labels <= most_labels && (labels > 1 || rows[row].fields > 1)) is_enough = known > 1 && known == labels;
    // So may a line of `key;value`.
    if (!is_wide && known < 2 && row + 2 < rows.size() && rows[row].fields > 1) is_enough = false;
    if (is_enough && known > best.known_names) best = {.row = row, .is_header = true, .known_names = known};
    if (best.row == row && known == labels && is_wide && best.is_header) break;
    most_labels = std::max(most_labels, labels);
    wide_rows += labels >= width ? 1 : 0;
  }
  return best;
}

Status CheckRowsAbove(CsvSample& sample, size_t header, TextWindow& window) {
  const std::span<const SampleRow> rows = sample.rows();
  for (size_t row = 0; row < header; ++row) {
    if (rows[row].filled == 0 || !sample.LikenessOf(row).CouldBeData()) continue;
    const bool is_as_wide = sample.CountLabels(row) >= rows[header].filled;
    // Another table, and not `key;value`.
    const bool is_in_a_table = rows[row].filled > 2 && row + 1 < header && rows[row + 1].filled == rows[row].filled &&
                               row > 0 && rows[row - 1].filled == rows[row].filled && !rows[row].follows_gap &&
                               sample.LikenessOf(row - 1).like_names > 0;
    if (is_as_wide || is_in_a_table)
      return SkipRowsFailure(sample, header, "rows that look like data stand above a row of names.", window);
  }
  return {};
}

Result<TableStart> FindTableStart(CsvSample& sample, const CsvOptions& options, TextWindow& window) {
  TableStart start{.is_header = options.header == true};
  if (!options.states_skip_rows) start.row = TRY(FindFirstRow(sample, start.is_header, window));
  if (!options.assumes_header) return start;

  const CsvSample::Likeness likeness = sample.LikenessOf(start.row);
  if (likeness.CouldBeData()) {
    return window.FailAt(sample.rows()[start.row].offset, kAmbiguousLayout,
                         ": the first row looks like data, not like names. Set the option header to 'false' if it is, "
                         "or else to 'true'.");
  }
  start.is_guess = likeness.like_names == 0;
  return start;
}

}  // namespace lakeload
