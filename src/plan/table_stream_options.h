#pragma once

#include <optional>

#include "sql/query.h"
#include "sql/source.h"
#include "types/time_zone.h"

namespace lakeload {

/// What `STREAM(table) WITH (...)` says.
struct TableStreamOptions {
  bool skips_changes = false;
  bool ignores_deletes = false;
  bool ignores_changes = false;
  bool reads_change_feed = false;
  /// At most one of these three is set. Without any, a stream starts with all of the table's rows.
  std::optional<int64_t> first_version;
  std::optional<int64_t> first_micros;
  bool starts_at_latest = false;
  int64_t most_files = INT64_MAX;
  int64_t most_bytes = INT64_MAX;

  [[nodiscard]] bool has_start() const { return first_version || first_micros || starts_at_latest; }
};

Result<TableStreamOptions> BindTableStreamOptions(const SqlSource& source, const Relation& relation,
                                                  const TimeZone& zone);

}  // namespace lakeload
