#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "delta/snapshot.h"
#include "plan/plan.h"

namespace lakeload {

class KeySet;

/// A table's rows. It reads only the wanted columns, and skips files by their partition values and statistics.
class TableSource : public RowSource {
 public:
  /// Of all the table's files, or of the given ones. With `positions`, the schema ends in two more BIGINT columns:
  /// the index in files() of each row's file, and the row's number in that file.
  static Result<std::shared_ptr<TableSource>> Open(const Snapshot& table,
                                                   std::optional<std::vector<AddFile>> files = {},
                                                   bool positions = false);

  /// Tells that only rows with one of these values in that column are needed.
  virtual void RestrictToKeys(size_t column, std::shared_ptr<const KeySet> keys) = 0;

  [[nodiscard]] virtual const Snapshot& table() const = 0;
  /// Those that it was opened with, whatever is skipped.
  [[nodiscard]] virtual const std::vector<AddFile>& files() const = 0;
  /// The indices of those that may hold rows for the conditions given to Restrict.
  [[nodiscard]] virtual const std::vector<size_t>& candidates() const = 0;
};

}  // namespace lakeload
