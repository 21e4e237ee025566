#pragma once

#include <memory>

#include "sources/kafka/read_kafka.h"

// read_kafka with changeFormat. `columns` are those of the source's table, as far as events have shown them.

namespace lakeload {

/// The changes in `records`, which are those of the ranges. A first pass over these adds their columns, and widens
/// those that there are. If no column is known after that, the last events of each partition show them.
Result<std::shared_ptr<RowSource>> ReadChanges(const KafkaPlanner& planner, const KafkaExtent& extent,
                                               const OffsetRanges& ranges, const std::shared_ptr<RowSource>& records,
                                               Schema& columns);

}  // namespace lakeload
