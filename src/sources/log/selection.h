#pragma once

#include "sources/log/change_log.h"
#include "sql/flows.h"

namespace lakeload {

/// What a destination keeps of a table.
enum class LogMode : uint8_t {
  /// Its present rows: SCD type 1.
  kReplica,
  /// Each version of each row: SCD type 2.
  kHistory,
  /// Each change.
  kEvents,
};

/// Which of a table's changes and columns are wanted.
struct ChangeSelection {
  LogMode mode = LogMode::kEvents;
  ColumnSet columns;
  /// As the source spells them.
  std::vector<std::string> keys;

  [[nodiscard]] bool Selects(std::string_view column) const;
  [[nodiscard]] Schema ColumnsOf(const LogTable& table) const;
};

/// The selection with the table's keys as the source spells them. Fails if the table cannot give what it asks for.
Result<ChangeSelection> CompleteSelection(const LogTable& table, ChangeSelection selection);
/// Fails for a name that the table lacks, as a misspelled one would let in a column that was to be left out.
Status CheckNamedColumns(const std::vector<std::string>& table, const Schema& all, const ColumnSet& columns);

}  // namespace lakeload
