#pragma once

#include <optional>
#include <string>

#include "flow/positioned_source.h"
#include "plan/table_stream_options.h"

namespace lakeload {

inline constexpr std::string_view kStartOver = "start over with REFRESH ... FULL, or with a new table and checkpoint";

/// How far a stream has read its table. See docs/stored-formats.md.
struct TablePosition {
  std::string table_id;
  /// The last that it has read whole.
  int64_t version = -1;
  /// Of that version, if it has one.
  std::string txn_id;
  /// How many of the next version's files it has read.
  int64_t files = 0;
  /// Set while it reads the rows that the table had at `version`: how many of those files it has read.
  std::optional<int64_t> first_files;

  static TablePosition Parse(const std::string& text);
  [[nodiscard]] std::string ToJson() const;
};

/// What `source`, which messages call `shown`, has after the position, as far as the options' limits allow.
Result<PositionedRows> GatherBatch(const FlowContext& context, const Snapshot& source, const std::string& shown,
                                   const TableStreamOptions& options, TablePosition position);

}  // namespace lakeload
