#include "formats/csv/columns.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "formats/names.h"

namespace lakeload {
namespace {

Status CheckSharesAColumn(const CsvLayout& layout, const std::vector<std::string>& names, const HeaderHints& hints,
                          const std::string& path) {
  if (hints.columns.empty() || names.empty() || hints.by_position) return {};
  std::set<std::string> known;
  for (const std::string& name : hints.columns) known.insert(LooseKey(name));
  if (std::ranges::any_of(names, [&](const std::string& name) { return known.contains(LooseKey(name)); })) return {};
  return Fail("COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE",
              "{} has none of the expected columns, such as {}. {} If the file is of another kind, leave it out with "
              "PATTERN or pathGlobFilter; if its columns are meant to be added, add one with ALTER TABLE first.",
              path, QuoteName(hints.columns[0]),
              layout.has_header ? "Its first is " + QuoteName(names[0]) +
                                      "; if that is a value, set header to 'false' and load it BY POSITION."
                                : "If it has a header, set the format option header to 'true'. If not, write BY "
                                  "POSITION after the table's name.");
}

Result<CsvColumns> NameFields(const CsvLayout& layout, const HeaderHints& hints, std::span<const std::string> known,
                              bool matches_loosely, const std::string& path) {
  CsvColumns columns{.names = layout.names};
  const bool uses_header = layout.has_header && !hints.by_position;
  for (size_t i = 0; i < columns.names.size(); ++i) {
    std::string& name = columns.names[i];
    columns.is_unnamed.push_back(layout.has_header && name.empty());
    if (!columns.is_unnamed.back()) columns.least_fields = i + 1;
    if (!uses_header && i < hints.headerless_names.size()) {
      name = hints.headerless_names[i];
    } else if (!uses_header || name.empty()) {
      name = PositionalName(i);
    }
  }
  if (uses_header) NumberRepeatedNames(columns.names, known);
  TRY(CheckSharesAColumn(layout, columns.names, hints, path));
  if (!uses_header || !matches_loosely) return columns;
  for (const auto& [own, other] : MatchLoosely(columns.names, known)) {
    columns.notes.push_back(DescribeLooseMatch(columns.names[own], known[other]));
    columns.names[own] = known[other];
  }
  return columns;
}

// Without names, nothing says which columns a narrower file lacks.
Status CheckWidthByPosition(const CsvLayout& layout, const CsvColumns& columns, const ReadRequest& request,
                            const std::string& path) {
  if (layout.has_header || !request.unwanted || request.options.faults.mode == ParserMode::kPermissive) return {};
  for (size_t i = 0; i < columns.fields.size(); ++i) {
    if (columns.fields[i] || !IsPositionalName(request.columns[i].name)) continue;
    return Fail("COPY_INTO_COLUMN_ARITY_MISMATCH",
                "{} has no header and {} columns, where other files have {} too, so its values may not be in the same "
                "columns. Load such files apart; or, if it only lacks the last ones, set mode to 'PERMISSIVE'.",
                path, columns.names.size(), QuoteName(request.columns[i].name));
  }
  return {};
}

Status FindExtras(const std::map<std::string, size_t>& unread, const ReadRequest& request, const std::string& path,
                  CsvColumns& columns) {
  const HeaderHints& hints = request.hints;
  const auto is_unnamed = [&](const auto& entry) -> bool { return columns.is_unnamed[entry.second]; };
  const size_t named = columns.names.size() - static_cast<size_t>(std::ranges::count_if(unread, is_unnamed));
  if (!hints.targets.empty() && named != hints.targets.size()) {
    return Fail("COPY_INTO_COLUMN_ARITY_MISMATCH", "{} has {} columns, but {} are to be filled by position: {}.", path,
                named, hints.targets.size(), Join(hints.targets, ", "));
  }
  const auto wanted = std::ranges::find(request.columns, ColumnOrigin::kContent, &ReadColumn::origin);
  const auto is_in_file = [&](const std::string& name) { return unread.contains(request.MatchKey(name)); };
  if (!request.unwanted && wanted != request.columns.end() && unread.size() == columns.names.size() &&
      std::ranges::none_of(hints.headerless_names, is_in_file)) {
    return Fail({"UNRESOLVED_COLUMN", ErrorKind::kUnresolvedColumn},
                "{} has none of the columns that are read, such as {}. Its first column is {}. Check its header, or "
                "leave it out with PATTERN.",
                path, QuoteName(wanted->name), QuoteName(columns.names[0]));
  }
  for (const auto& [key, field] : unread) {
    if (!request.IsExtra(columns.names[field])) continue;
    if (!columns.is_unnamed[field] && !request.rescues_extras) return NewColumnFailure(path, columns.names[field]);
    columns.extras.push_back(field);
  }
  return {};
}

}  // namespace

Result<CsvColumns> CsvColumns::Name(const CsvLayout& layout, const HeaderHints& hints, const std::string& path) {
  return NameFields(layout, hints, hints.columns, /*matches_loosely=*/true, path);
}

Result<CsvColumns> CsvColumns::Match(const CsvLayout& layout, const ReadRequest& request, const std::string& path) {
  std::vector<std::string> known = request.hints.columns;
  for (const ReadColumn& column : request.columns) known.push_back(column.name);
  if (request.unwanted) known.append_range(*request.unwanted);
  CsvColumns columns = TRY(NameFields(layout, request.hints, known, !request.case_sensitive, path));
  if (columns.names.empty()) return columns;

  std::map<std::string, size_t> unread;
  for (size_t i = 0; i < columns.names.size(); ++i) {
    if (unread.emplace(request.MatchKey(columns.names[i]), i).second) continue;
    return Fail("COLUMN_ALREADY_EXISTS", "{} has two columns that would both be named {}. Rename one.", path,
                QuoteName(columns.names[i]));
  }
  for (const ReadColumn& column : request.columns) {
    const auto found = unread.find(request.MatchKey(column.name));
    columns.fields.push_back(found == unread.end() ? std::nullopt : std::optional(found->second));
  }
  for (const ReadColumn& column : request.columns) unread.erase(request.MatchKey(column.name));
  TRY(FindExtras(unread, request, path, columns));
  TRY(CheckWidthByPosition(layout, columns, request, path));
  return columns;
}

}  // namespace lakeload
