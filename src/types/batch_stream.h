#pragma once

#include <memory>
#include <vector>

#include <functional>
#include <span>
#include "types/arrays.h"

namespace lakeload {

/// Batches of one schema, read once and in order. Not thread-safe.
class BatchStream {
 public:
  virtual ~BatchStream() = default;

  /// Null after the last batch.
  virtual Result<BatchPtr> Next() = 0;
};

using StreamPtr = std::unique_ptr<BatchStream>;

/// `next` is its Next.
StreamPtr StreamFrom(std::move_only_function<Result<BatchPtr>()> next);
StreamPtr StreamOf(std::vector<BatchPtr> batches);
/// Only the columns with these indices.
StreamPtr SelectColumns(StreamPtr stream, std::span<const size_t> columns);
/// For small results.
Result<std::vector<Row>> ReadRows(BatchStream& stream);

}  // namespace lakeload
