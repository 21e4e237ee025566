#include "formats/csv/layout.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <tuple>

#include "base/format.h"
#include "base/text.h"
#include "formats/csv/header.h"
#include "formats/csv/sample.h"

namespace lakeload {
namespace {

using SampleRow = CsvSample::Row;

// Passes `skipRows` lines and Excel's `sep=;` line, and returns the separators that the file may have.
Result<std::vector<std::string>> ReadPreamble(TextWindow& window, const CsvOptions& options) {
  std::optional<std::string> separator = options.separator;
  const std::string_view text = window.text();
  const bool quoted = text.starts_with('"');
  const size_t line_size = quoted ? 7 : 5;
  if (text.size() > line_size && EqualsIgnoreCase(text.substr(quoted ? 1 : 0, 4), "sep=") &&
      window.IsLineEnd(text[line_size]) && !window.IsLineEnd(text[quoted ? 5 : 4])) {
    separator = separator.value_or(std::string(1, text[quoted ? 5 : 4]));
    if (options.skip_rows == 0) TRY(window.SkipLine());
  }
  for (int64_t line = 0; line < options.skip_rows && !window.text().empty(); ++line) TRY(window.SkipLine());
  if (separator) return std::vector{*separator};
  std::vector<std::string> candidates = {","};
  for (const char other : {';', '\t', '|'}) {
    const bool has_a_role =
        other == options.quote || other == options.comment || other == options.escape || window.IsLineEnd(other);
    if (!has_a_role && window.text().contains(other)) candidates.emplace_back(1, other);
  }
  return candidates;
}

// How well a separator explains the first rows. The greater is the better.
struct Fit {
  // All rows have the same several fields.
  bool is_even = false;
  size_t rows_split = 0;
  size_t rows_alike = 0;

  auto operator<=>(const Fit&) const = default;
};

Fit FitOf(const CsvSample& sample, const CsvOptions& options) {
  const std::span<const SampleRow> rows = sample.rows();
  const auto is_split = [](const SampleRow& row) { return row.fields > 1 && !row.misquoted; };
  const auto count_having = [&](size_t fields) {
    return fields < 2 ? 0
                      : static_cast<size_t>(std::ranges::count_if(rows, [&](auto& row) { return row.Has(fields); }));
  };
  const size_t fields = sample.table_fields();
  const size_t alike = std::max(count_having(fields), count_having(fields - 1));
  const auto split = static_cast<size_t>(std::ranges::count_if(rows, is_split));
  // A sign in a few values of a file's one column is no separator. One in its header is.
  const bool splits_header = !rows.empty() && is_split(rows[0]) && options.header != false;
  auto below_title = std::ranges::drop_while_view(rows, [](const SampleRow& row) { return row.fields < 2; });
  const bool splits_table = alike > 1 && std::ranges::all_of(below_title, is_split);
  if (!splits_header && !splits_table && 2 * alike < rows.size()) return {};
  return {alike == rows.size() && alike > 0, split, alike};
}

// As in `Shop;3;12,50`: the other separator makes more fields, and each comma stands between digits.
bool AreDecimalCommas(CsvSample& by_comma, const CsvSample& other) {
  if (by_comma.syntax().separator != "," || other.table_fields() <= by_comma.table_fields()) return false;
  for (size_t row = 0; row < by_comma.rows().size(); ++row) {
    for (const auto& [left, right] : by_comma.Cells(row) | std::views::pairwise) {
      if (left.empty() || right.empty() || !IsDigit(left.back()) || !IsDigit(right.front())) return false;
    }
  }
  return true;
}

// Without known names to go by.
Result<CsvSample*> ChooseSeparator(std::vector<CsvSample>& samples, const CsvOptions& options, TextWindow& window) {
  CsvSample* best = samples.data();
  Fit best_fit = FitOf(*best, options);
  for (CsvSample& sample : samples | std::views::drop(1)) {
    const Fit fit = FitOf(sample, options);
    const bool are_both_even = fit.is_even && best_fit.is_even;
    // A name or two of a wide header may hold another separator by chance.
    const auto [fewer, more] = std::minmax({best->table_fields(), sample.table_fields()});
    if (are_both_even && options.header == true && more >= 3 * fewer) {
      if (sample.table_fields() == more) best = &sample;
      continue;
    }
    if (are_both_even && !AreDecimalCommas(*best, sample)) {
      return window.FailAt(
          best->rows()[0].offset, kAmbiguousLayout,
          Format(": both {} and {} split the first rows evenly. Set sep to the one that the file uses.",
                 Quoted(best->syntax().separator), Quoted(sample.syntax().separator)));
    }
    if (are_both_even || fit > best_fit) std::tie(best, best_fit) = std::tuple(&sample, fit);
  }
  return best;
}

Status CheckHeaderOrder(std::span<const std::string> cells, int64_t offset, const HeaderHints& hints,
                        TextWindow& window) {
  for (size_t i = 0; i < cells.size() && i < hints.targets.size(); ++i) {
    const auto is_this_cell = [&](const std::string& target) { return EqualsIgnoreCase(target, cells[i]); };
    if (is_this_cell(hints.targets[i]) || std::ranges::none_of(hints.targets, is_this_cell)) continue;
    return window.FailAt(
        offset, kAmbiguousLayout,
        Format(": the header calls column {} {}, but by position it would go into {}. Match columns by name instead, "
               "or set header to 'false' and skipRows to 1.",
               i + 1, QuoteName(cells[i]), QuoteName(hints.targets[i])));
  }
  return {};
}

Status CheckFirstRow(CsvSample& sample, const TableStart& start, const CsvOptions& options, const HeaderHints& hints,
                     TextWindow& window) {
  const SampleRow& first = sample.rows()[start.row];
  if (std::cmp_greater(first.fields, options.max_columns)) {
    return window.FailAt(first.offset, "TOO_MANY_COLUMNS",
                         Format(": the record has over {} columns, which is the limit.", options.max_columns));
  }
  const std::vector<std::string>& cells = sample.Cells(start.row);
  const auto has_nul = [](const std::string& cell) { return cell.starts_with('\0') || cell.ends_with('\0'); };
  if (!sample.syntax().escapes_unquoted && std::ranges::any_of(cells, has_nul)) {
    return window.FailAt(first.offset, kInvalidEncoding,
                         ": the text has NUL bytes, as UTF-16 does. Set encoding, for example to 'UTF-16LE'.");
  }
  if (!start.is_header) return {};
  if (first.misquoted) {
    return window.FailAt(first.offset, kMalformedRecord,
                         ": text follows a closing quote in the header. Check the options sep, quote and escape.");
  }
  const size_t sign = cells.size() == 1 ? cells[0].find_first_of(";\t|") : std::string::npos;
  if (sign != std::string::npos && start.known_names == 0 && !options.separator) {
    return window.FailAt(
        first.offset, kAmbiguousLayout,
        Format(": the header {} would be one column. If its lines are wrapped in quotes, save the file "
               "without them; if it has one column, set sep to ','.",
               Quoted(cells[0])));
  }
  return hints.by_position ? CheckHeaderOrder(cells, first.offset, hints, window) : Status();
}

Result<CsvLayout> ToLayout(CsvSample& sample, const TableStart& start, CsvScanner& scanner) {
  const SampleRow& first = sample.rows()[start.row];
  CsvLayout layout{.syntax = sample.syntax(),
                   .names = start.is_header ? sample.Cells(start.row) : std::vector<std::string>(first.fields),
                   .has_header = start.is_header,
                   .data_offset = start.is_header ? first.end : first.offset};
  if (start.row > 0) layout.notes.emplace_back("Passed over a title or other lines above the header");
  if (start.is_guess)
    layout.notes.emplace_back("Took the first row for names, although all rows are text (set header to say which)");
  if (!start.is_header) return layout;

  // A footer may follow.
  auto below = sample.rows() | std::views::drop(start.row + 1) |
               std::views::filter([&](const SampleRow& row) { return row.fields >= first.fields; });
  const auto ends_in_separator = [&](const SampleRow& row) {
    return row.fields > first.fields && row.Has(first.fields);
  };
  if (!below.empty() && std::ranges::all_of(below, ends_in_separator)) layout.names.emplace_back();

  // In a list of words, the header's own is a word like any other.
  if (first.filled > 1 || sample.LikenessOf(start.row).like_names > 0) {
    TRY(scanner.window().Seek(first.offset));
    const auto size = static_cast<size_t>(first.end - first.offset);
    if (scanner.window().text().size() < size) TRY(scanner.window().Extend(size));
    layout.header_text = scanner.window().text().substr(0, size);
  }
  return layout;
}

}  // namespace

Result<CsvLayout> FindCsvLayout(CsvScanner& scanner, const CsvOptions& options, const HeaderHints& hints) {
  TextWindow& window = scanner.window();
  const std::vector<std::string> separators = TRY(ReadPreamble(window, options));
  const int64_t offset = window.offset();
  std::vector<CsvSample> samples;
  samples.reserve(separators.size());
  CsvSample* chosen = nullptr;
  TableStart start;
  for (const std::string& separator : separators) {
    Result<CsvSample> read = CsvSample::Read(scanner, options, offset, separator);
    if (!read && separator == separators.back() && samples.empty()) return std::unexpected(read.error());
    if (!read) continue;
    CsvSample& sample = samples.emplace_back(*std::move(read));
    const TableStart named = FindKnownHeader(sample, options, hints);
    if (named.known_names > start.known_names) std::tie(chosen, start) = std::tuple(&sample, named);
    if (chosen == &sample && start.known_names > 1 && start.known_names == sample.rows()[start.row].filled) break;
  }
  if (chosen == nullptr) chosen = TRY(ChooseSeparator(samples, options, window));
  if (chosen->rows().empty()) return CsvLayout{.syntax = chosen->syntax(), .data_offset = offset};

  if (start.known_names > 0) {
    TRY(CheckRowsAbove(*chosen, start.row, window));
  } else {
    start = TRY(FindTableStart(*chosen, options, window));
  }
  TRY(CheckFirstRow(*chosen, start, options, hints, window));
  return ToLayout(*chosen, start, scanner);
}

}  // namespace lakeload
