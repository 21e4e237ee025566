#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "delta/actions.h"
#include "types/data_type.h"
#include "types/value.h"

namespace lakeload {

/// What is known of a column's values in one file. By default, nothing.
struct ValueRange {
  /// NULL where there is no bound.
  Value min;
  Value max;
  bool may_have_nulls = true;
  bool may_have_values = true;
  /// Text that starts with `max` is in the range too.
  bool max_is_prefix = false;
  /// Every row has `min`, which may be NULL.
  bool is_single = false;

  static ValueRange Single(const Value& value) {
    return {value, value, value.is_null(), !value.is_null(), false, true};
  }
};

struct FileStatistics {
  std::optional<int64_t> rows;
  /// For each column of the schema.
  std::vector<ValueRange> columns;
};

/// From the file's `stats`. Bounds that some writers get wrong are widened or left out, as is whatever is malformed.
FileStatistics ReadStatistics(const AddFile& file, const Schema& schema);

}  // namespace lakeload
