#pragma once

#include <string>
#include <vector>

#include "sources/log/mysql/events.h"
#include "sources/log/mysql/table_map.h"

namespace lakeload::binlog {

/// What a statement that the log has as text may have done to rows.
struct Effect {
  enum class Kind : uint8_t {
    kNone,
    /// Whether the rows that follow commit is only told later.
    kStartsXa,
    /// Some of the transaction's rows so far are undone.
    kRollsBack,
    kTruncates,
    /// It changes no value of the columns that stay.
    kDropsColumns,
    /// Anything may have happened to its tables.
    kRedefines,
    kDropsDatabase,
    /// Anything may have happened to any table.
    kWrites,
  };

  Kind kind = Kind::kNone;
  /// As the statement spells them.
  std::vector<TableName> tables;
  /// The columns or the database that it drops.
  std::vector<std::string> dropped;

  bool operator==(const Effect&) const = default;
};

/// The query's text is in UTF-8. What is not known to be harmless counts as a change.
Effect EffectOf(const QueryEvent& query);

}  // namespace lakeload::binlog
