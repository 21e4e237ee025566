#pragma once

#include <atomic>
#include <memory>

#include "sources/kafka/cluster.h"
#include "sources/kafka/record_columns.h"
#include "types/batch_stream.h"

namespace lakeload {

/// The error for records that are gone unread. `what` is a sentence.
Failure KafkaDataLoss(std::string_view what);

/// Fetches the ranges side by side. None is empty, and no partition has two. It fails if a topic no longer has the id
/// under which its offsets were found, and adds the records that it gives to `count`.
Result<StreamPtr> ReadRanges(std::shared_ptr<KafkaCluster> cluster, const OffsetRanges& ranges, const TopicIds& ids,
                             KafkaProjection projection, std::shared_ptr<std::atomic<int64_t>> count);

}  // namespace lakeload
