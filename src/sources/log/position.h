#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/error.h"

// What is stored of a table that follows a database's log. See docs/stored-formats.md.

namespace lakeload {

/// What the log does not tell of a table, although it can change the table's rows.
struct TableShape {
  /// Differs once the table was replaced, or was for a while not followed.
  std::string id;
  /// By name. A column's text differs once it has another type, or is another column.
  std::map<std::string, std::string> columns;
  /// Differs once a column was dropped, even one that came and went unseen.
  std::string drops;
  /// Both differ after an ALTER TABLE that has rewritten the rows. Either alone means nothing.
  std::string files;
  std::string definitions;
  /// By its id, each partition's file.
  std::map<std::string, std::string> partitions;
  /// By its id, each label of the columns' enums.
  std::map<std::string, std::string> labels;

  bool operator==(const TableShape&) const = default;
};

/// It commits with the table's rows.
struct LogPosition {
  /// The source table, and the kind of rows that the destination keeps.
  std::string source;
  /// The keys, columns and filter that the rows were chosen by.
  std::string selection;
  uint64_t offset = 0;
  std::string origin;
  /// The last that was given.
  int64_t sequence = 0;
  TableShape shape;
  /// While the first copy is under way: the table has only the rows whose first key is at most this.
  std::optional<int64_t> copied_through;
  /// If not empty, why the table must be copied again.
  std::string stale;

  bool operator==(const LogPosition&) const = default;
  /// Nothing for `{}`.
  static Result<std::optional<LogPosition>> FromJson(const std::string& text);
  [[nodiscard]] std::string ToJson() const;
};

/// That a table has had no change from its position up to a later one. It lets the server forget that much of the log
/// without a commit to each idle table.
struct IdleSpan {
  /// Of the table's position.
  uint64_t offset = 0;
  int64_t sequence = 0;
  uint64_t through = 0;
  std::string origin;

  bool operator==(const IdleSpan&) const = default;
};
using IdleSpans = std::map<std::string, IdleSpan>;

Result<IdleSpans> IdleSpansFromJson(const std::string& text);
std::string ToJson(const IdleSpans& spans);

}  // namespace lakeload
