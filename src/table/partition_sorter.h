#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "types/batch_stream.h"

namespace lakeload {

/// Gathers the rows of several partitions, so that each gets many at once, in their order. A partition's rows wait here
/// until they are worth a Parquet writer, whose many small buffers cost more time and memory than sorted rows do.
class PartitionSorter {
 public:
  using Write = std::function<Status(size_t partition, const arrow::RecordBatch& batch, std::span<const int32_t> rows)>;

  /// A partition stops waiting once it has had this many bytes.
  explicit PartitionSorter(int64_t most_waiting_bytes) : most_waiting_bytes_(most_waiting_bytes) {}

  /// `partitions` has one for each row. The batches must have one schema. True if it is time to Distribute.
  bool Add(BatchPtr batch, std::span<const uint32_t> partitions);
  Status Distribute(const Write& write);

  [[nodiscard]] bool IsWaiting(size_t partition) const {
    return partition < queues_.size() && !queues_[partition].stretches.empty();
  }
  /// Hands over the waiting rows. Different partitions may be released at once.
  Status Release(size_t partition, const Write& write);
  [[nodiscard]] int64_t WaitingBytes();

 private:
  // Of a batch in which the rows of each partition follow each other.
  struct Stretch {
    BatchPtr sorted;
    int32_t first = 0;
    int32_t count = 0;
  };
  struct Queue {
    std::vector<Stretch> stretches;
    int64_t bytes = 0;
  };

  Status Keep(const BatchPtr& batch, std::vector<int32_t> rows, std::span<const size_t> partitions);

  int64_t most_waiting_bytes_;
  std::vector<BatchPtr> gathered_;
  std::vector<uint32_t> gathered_partitions_;
  int64_t gathered_bytes_ = 0;
  std::vector<Queue> queues_;
  // With their sizes. Each lasts while one of its rows waits.
  std::vector<std::pair<std::weak_ptr<arrow::RecordBatch>, int64_t>> sorted_;
  // 0, 1, 2 and so on.
  std::vector<int32_t> positions_;
};

}  // namespace lakeload
