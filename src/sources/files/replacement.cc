#include <algorithm>
#include <map>
#include <set>

#include <ranges>
#include "base/text.h"
#include "flow/revision.h"
#include "ledger/loaded_parts.h"
#include "ledger/segment.h"
#include "plan/changes/change_plan.h"
#include "sources/files/load.h"

namespace lakeload {
namespace {

constexpr std::string_view kCannotReplace = "COPY_INTO_CANNOT_REPLACE";

using Histories = std::map<std::string, std::vector<LedgerEntry>>;

Failure SharedPathFailure(const std::string& path) {
  return Fail(
      kCannotReplace,
      "The rows of two files have the path {}, as when a file is moved and another takes its name, so they cannot be "
      "told apart. DELETE the rows that should go, and load the file with FILES and force.",
      path);
}

// Whether `other` is what one of these entries was before it was moved.
bool IsOriginOf(const LedgerEntry& other, std::span<const LedgerEntry> entries) {
  return std::ranges::any_of(entries, [&](const LedgerEntry& entry) {
    return (entry.is_repeat || LoadedParts::Parse(entry.parts).extends) && entry.version > other.version &&
           entry.file_path == other.file_path && entry.fingerprint == other.fingerprint;
  });
}

Result<Histories> HistoriesOf(const Ledger& ledger, std::span<const KnownFile* const> replaced,
                              std::span<const KnownFile> known) {
  Histories histories;
  for (const KnownFile* file : replaced) histories[file->entry->key];
  for (LedgerCursor cursor = TRY(ledger.Entries()); TRY(cursor.NextFile());) {
    if (const auto own = histories.find(cursor.entries()[0].key); own != histories.end())
      own->second = cursor.entries();
  }
  std::map<std::string, const std::vector<LedgerEntry>*> by_path;
  for (const auto& [key, entries] : histories) {
    for (const LedgerEntry& entry : entries) by_path.emplace(entry.file_path, &entries);
  }
  // A file may have been moved more than once, so the entries under all of its keys count.
  Histories sharing;
  std::vector<LedgerEntry> others;
  for (LedgerCursor cursor = TRY(ledger.Entries()); TRY(cursor.NextFile());) {
    for (const LedgerEntry& entry : cursor.entries()) {
      if (by_path.contains(entry.file_path)) sharing[entry.file_path].push_back(entry);
    }
    const LedgerEntry& newest = cursor.entries().back();
    const auto owner = by_path.find(newest.file_path);
    if (owner != by_path.end() && !cursor.has_left() && owner->second->front().key != newest.key)
      others.push_back(newest);
  }
  for (const LedgerEntry& other : others) {
    if (!IsOriginOf(other, sharing[other.file_path])) return SharedPathFailure(other.file_path);
  }
  for (const KnownFile& file : known) {
    if (file.HasMoved() && !histories.contains(file.entry->key) && by_path.contains(file.entry->file_path))
      return SharedPathFailure(file.entry->file_path);
  }
  return histories;
}

}  // namespace

Failure NoPathColumnFailure(std::string_view what) {
  return Fail(kCannotReplace,
              "'onChange' = 'replace' finds a file's rows by the column that was filled from _metadata.file_path, and "
              "{}. Load with SELECT *, _metadata.file_path AS source_file, or with lakeload load --path-column "
              "source_file. Rows that lack it can only be taken out with DELETE.",
              what);
}

Result<BatchOutput::Retraction> PlanRetraction(const PlanContext& context, const Ledger& ledger,
                                               std::span<const KnownFile* const> replaced,
                                               std::span<const KnownFile> known, const std::string& path_column,
                                               bool has_other_flows) {
  const Snapshot& table = ledger.table();
  std::map<size_t, std::set<std::string>> paths_by_column;
  bool has_only_marks = true;
  std::optional<LedgerEntry> unconfirmed;
  for (const auto& [key, entries] : TRY(HistoriesOf(ledger, replaced, known))) {
    const LedgerEntry& newest = entries.back();
    if (has_other_flows && std::ranges::count(entries, newest.source, &LedgerEntry::source) != std::ssize(entries)) {
      return Fail(
          kCannotReplace,
          "Several flows have loaded {} into this table, so its rows cannot be told apart. Load it into a table "
          "of its own, and stream from that.",
          newest.file_path);
    }
    std::optional<size_t> column = FindField(table.schema(), newest.path_column);
    has_only_marks &= newest.marked;
    if (!column && newest.rows_loaded == 0 && !newest.marked && !newest.is_repeat && !newest.is_appended) continue;
    // The column may have been renamed since.
    if (!column && !newest.path_column.empty()) {
      column = FindField(table.schema(), path_column);
      unconfirmed = newest;
    }
    if (!column)
      return NoPathColumnFailure(Format("the earlier load of {} filled none that the table has", newest.file_path));
    for (const LedgerEntry& entry : entries)
      paths_by_column[FindField(table.schema(), entry.path_column).value_or(*column)].insert_range(
          LoadedParts::Parse(entry.parts).RowPaths(entry.file_path));
  }
  const SqlSource no_text;
  BatchOutput::Retraction retraction;
  retraction.deletion =
      TRY(PlanDeletion({context, no_text, table}, [&](std::span<const BoundColumn> columns) -> Result<TypedExpr> {
        TypedExprs tests = {Constant(false, TypeKind::kBoolean), Constant(false, TypeKind::kBoolean)};
        for (const auto& [column, paths] : paths_by_column)
          tests.push_back(TRY(PathIsAmong(context, columns[column], paths)));
        return BindOperator("or", std::move(tests), context.session);
      }));
  if (paths_by_column.size() == 1) {
    const auto& [column, paths] = *paths_by_column.begin();
    retraction.correction = {table.schema()[column].name, std::ranges::to<std::vector>(paths)};
  }
  if (has_only_marks) {
    retraction.if_no_row = NoPathColumnFailure(Format("no row has the path of {}, which was only marked as loaded",
                                                      replaced[0]->file->shown))
                               .error();
  } else if (unconfirmed) {
    retraction.if_no_row =
        NoPathColumnFailure(Format("the table no longer has {}, nor has any row the path of {} in {}",
                                   QuoteName(unconfirmed->path_column), unconfirmed->file_path, QuoteName(path_column)))
            .error();
  }
  return retraction;
}

}  // namespace lakeload
