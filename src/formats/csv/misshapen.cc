#include "formats/csv/misshapen.h"

#include <algorithm>
#include <vector>

#include <ranges>
#include "base/format.h"
#include "formats/csv/cell_shape.h"

namespace lakeload {
namespace {

using Line = std::vector<std::string_view>;

// The record's lines as they would be if the quotes around `field` were text. Empty unless each has all fields.
std::vector<Line> SplitAtLineEnds(const CsvScanner& scanner, const CsvRecord& record, size_t field) {
  const std::string& separator = scanner.dialect().separator;
  std::vector<Line> lines(1);
  for (size_t before = 0; before < field; ++before) lines[0].push_back(scanner.RawField(record, before));
  std::string_view rest = scanner.RawField(record, field);
  while (true) {
    const size_t line_end = rest.find_first_of("\r\n");
    std::string_view line = rest.substr(0, line_end);
    for (size_t at = line.find(separator); at != std::string_view::npos; at = line.find(separator)) {
      lines.back().push_back(line.substr(0, at));
      line.remove_prefix(at + separator.size());
    }
    lines.back().push_back(line);
    if (line_end == std::string_view::npos) break;
    if (lines.back().size() != record.fields) return {};
    rest.remove_prefix(std::min(rest.find_first_not_of("\r\n", line_end), rest.size()));
    lines.emplace_back();
  }
  for (size_t after = field + 1; after < record.fields; ++after)
    lines.back().push_back(scanner.RawField(record, after));
  return lines.back().size() == record.fields ? lines : std::vector<Line>();
}

// Prose with commas can have the right counts by chance, but not numbers and dates where the other lines have them.
bool LookLikeRecords(const std::vector<Line>& lines, size_t quoted_field) {
  bool shares_values = false;
  for (size_t field = 0; field < lines[0].size(); ++field) {
    size_t values = 0;
    size_t texts = 0;
    for (const Line& line : lines) {
      const CellShape shape = field == quoted_field ? CellShape::kNone : ShapeOf(line[field]);
      values += IsValue(shape) ? 1 : 0;
      texts += shape == CellShape::kText ? 1 : 0;
    }
    if (values > 0 && texts > 0) return false;
    shares_values |= values > 1;
  }
  return shares_values || lines[0].size() > 2;
}

// Dropping a record that was cut short would lose it, so only words at the end of the file are taken for a footer.
std::string RemedyForShortRecord(const CsvScanner& scanner, const CsvRecord& record, size_t columns) {
  const std::span<const CsvRecord> rest(&record, scanner.records().data() + scanner.records().size());
  const auto is_note = [&](const CsvRecord& other) {
    return (other.fields == 1 || 2 * other.fields <= columns) &&
           ShapeOf(scanner.RawField(other, 0)) == CellShape::kText;
  };
  if (!scanner.IsLastBlock() || !std::ranges::all_of(rest, is_note)) return "If the separator is another, set sep.";
  return Format("If it starts a footer, set skipFooter to {}.", rest.size());
}

}  // namespace

std::string RemedyFor(const CsvScanner& scanner, const CsvRecord& record, size_t columns) {
  const CsvDialect& dialect = scanner.dialect();
  const std::string_view text = scanner.RawText(record);
  const std::string quote(1, dialect.quote.value_or('"'));
  if (text.starts_with('#') && !dialect.comment) return "If this is a comment, set comment to '#'.";
  if (!dialect.escape && text.contains("\\" + quote)) return "If a backslash escapes quotes, set escape to '\\\\'.";
  if (!dialect.escape && (text.ends_with('\\') || text.contains("\\" + dialect.separator)))
    return "If a backslash escapes separators and line ends, as MySQL's does, set escape to '\\\\'.";
  if (text.contains(dialect.separator + " " + quote) && !dialect.trim_leading)
    return "If quotes may follow a space, set ignoreLeadingWhiteSpace to 'true'.";
  if (record.misquoted_field != 0 || (text.contains(quote) && text.find_first_of("\r\n") != std::string_view::npos))
    return "Double a quote inside quotes, or set quote to '' if quotes are ordinary text.";
  if (record.fields < columns) return RemedyForShortRecord(scanner, record, columns);
  const auto is_name = [&](size_t field) { return !IsValue(ShapeOf(scanner.RawField(record, field))); };
  constexpr int64_t kNearTheTop = 4 << 10;
  const bool may_be_header = record.fields > columns + 1 && scanner.OffsetOf(record) < kNearTheTop &&
                             std::ranges::all_of(std::views::iota(size_t{0}, size_t{record.fields}), is_name);
  return std::string("Quote values that hold the separator, or set sep if it is another.") +
         (may_be_header ? " If this is the header, set skipRows to the number of lines above." : "");
}

std::optional<size_t> FindSwallowedLines(const CsvScanner& scanner, const CsvRecord& record, size_t line_end) {
  const std::string_view text = scanner.RawText(record);
  size_t field = 0;
  while (scanner.RawField(record, field).end() <= text.begin() + line_end) ++field;
  const std::string_view raw = scanner.RawField(record, field);
  if (!scanner.IsQuoted(record, field)) return scanner.HasOnlyKnownEscapes(raw) ? std::nullopt : std::optional(field);
  // Nearly all prose ends here: its second line has too few separators.
  const std::string& separator = scanner.dialect().separator;
  std::string_view second = text.substr(line_end + (text.substr(line_end).starts_with("\r\n") ? 2 : 1));
  second = second.substr(0, second.find(text[line_end]));
  const auto separators = static_cast<size_t>(std::ranges::count(second, separator[0]));
  if (record.fields < 2 || separators + 1 < record.fields || !raw.contains(separator)) return std::nullopt;
  // A writer that doubles quotes has meant those around them.
  if (std::ranges::count(raw, scanner.dialect().quote) > 2) return std::nullopt;
  const std::vector<Line> lines = SplitAtLineEnds(scanner, record, field);
  return !lines.empty() && LookLikeRecords(lines, field) ? std::optional(field) : std::nullopt;
}

}  // namespace lakeload
