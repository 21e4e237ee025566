#include "table/partition_sorter.h"

#include <arrow/array/array_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "types/arrays.h"

namespace lakeload {

bool PartitionSorter::Add(BatchPtr batch, std::span<const uint32_t> partitions) {
  constexpr int64_t kGatherBytes = 16 << 20;
  gathered_bytes_ += arrow::util::TotalBufferSize(*gathered_.emplace_back(std::move(batch)));
  gathered_partitions_.append_range(partitions);
  const bool is_one_partition =
      std::ranges::adjacent_find(gathered_partitions_, std::not_equal_to()) == gathered_partitions_.end();
  return is_one_partition || gathered_bytes_ >= kGatherBytes;
}

Status PartitionSorter::Distribute(const Write& write) {
  if (gathered_.empty()) return {};
  const BatchPtr batch =
      gathered_.size() == 1 ? gathered_[0] : TRY(FromArrow(arrow::ConcatenateRecordBatches(gathered_)));
  gathered_.clear();
  const int64_t bytes = std::exchange(gathered_bytes_, 0);

  const auto [least, greatest] = std::ranges::minmax(gathered_partitions_);
  std::vector<int32_t> ends(greatest - least + 2);
  for (const uint32_t partition : gathered_partitions_) ++ends[partition - least + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<int32_t> rows(gathered_partitions_.size());
  for (size_t row = 0; row < rows.size(); ++row)
    rows[ends[gathered_partitions_[row] - least]++] = static_cast<int32_t>(row);
  gathered_partitions_.clear();

  queues_.resize(std::max<size_t>(queues_.size(), greatest + 1));
  std::vector<int32_t> kept_rows;
  std::vector<size_t> kept_partitions;
  int32_t start = 0;
  for (size_t partition = least; partition <= greatest; start = ends[partition++ - least]) {
    const auto share = std::span(rows).subspan(start, ends[partition - least] - start);
    if (share.empty()) continue;
    Queue& queue = queues_[partition];
    queue.bytes += bytes * std::ssize(share) / std::ssize(rows);
    // Rows that come in the order of their partitions would only be copied for nothing.
    if (queue.bytes >= most_waiting_bytes_ || least == greatest) {
      TRY(Release(partition, write));
      queue.bytes = most_waiting_bytes_;
      TRY(write(partition, *batch, share));
      continue;
    }
    queue.stretches.push_back({nullptr, static_cast<int32_t>(kept_rows.size()), static_cast<int32_t>(share.size())});
    kept_rows.append_range(share);
    kept_partitions.push_back(partition);
  }
  return kept_rows.empty() ? Status() : Keep(batch, std::move(kept_rows), kept_partitions);
}

Status PartitionSorter::Keep(const BatchPtr& batch, std::vector<int32_t> rows, std::span<const size_t> partitions) {
  const int64_t count = std::ssize(rows);
  while (std::ssize(positions_) < count) positions_.push_back(static_cast<int32_t>(positions_.size()));
  const arrow::Int32Array indices(count, arrow::Buffer::FromVector(std::move(rows)));
  const BatchPtr sorted =
      TRY(FromArrow(arrow::compute::Take(batch, indices, arrow::compute::TakeOptions::NoBoundsCheck()))).record_batch();
  sorted_.emplace_back(sorted, arrow::util::TotalBufferSize(*sorted));
  for (const size_t partition : partitions) queues_[partition].stretches.back().sorted = sorted;
  return {};
}

Status PartitionSorter::Release(size_t partition, const Write& write) {
  if (partition >= queues_.size()) return {};
  for (const auto& [sorted, first, count] : std::exchange(queues_[partition], {}).stretches)
    TRY(write(partition, *sorted, std::span(positions_).subspan(first, count)));
  return {};
}

int64_t PartitionSorter::WaitingBytes() {
  std::erase_if(sorted_, [](const auto& batch) { return batch.first.expired(); });
  return std::ranges::fold_left(sorted_ | std::views::values, int64_t{0}, std::plus());
}

}  // namespace lakeload
