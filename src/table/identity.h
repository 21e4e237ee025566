#pragma once

#include <mutex>
#include <optional>

#include "delta/schema/column_metadata.h"
#include "types/arrays.h"

namespace lakeload {

/// Gives out the values of an identity column, each once. Thread-safe.
///
/// They count only if the commit records the last of them. That changes the metadata, so a writer that has drawn the
/// same values loses the race and starts again.
class IdentitySequence {
 public:
  IdentitySequence(const Field& column, const Identity& identity) : column_(column), identity_(identity) {}

  /// With a new value for each NULL.
  Result<ArrayPtr> Fill(const ArrayPtr& given);
  /// For SYNC IDENTITY: later values come after all of these.
  Status SkipPast(const arrow::Array& values);
  /// Updates the column's high-water mark, if a value was given out.
  Status Record(Metadata& metadata) const;

 private:
  // The first of `count` values.
  Result<int64_t> Reserve(int64_t count);

  Field column_;
  Identity identity_;
  mutable std::mutex mutex_;
  std::optional<int64_t> last_;
};

}  // namespace lakeload
