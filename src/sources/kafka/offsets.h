#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lakeload {

/// What Kafka and Spark take in place of an offset or a time.
inline constexpr int64_t kLatestOffset = -1;
inline constexpr int64_t kEarliestOffset = -2;

struct TopicPartition {
  std::string topic;
  int32_t partition = 0;

  auto operator<=>(const TopicPartition&) const = default;
  /// As Kafka's tools write it: `events-0`.
  [[nodiscard]] std::string ToString() const { return Format("{}-{}", topic, partition); }
};

/// An offset, or a time in milliseconds, for each partition.
using PartitionOffsets = std::map<TopicPartition, int64_t>;
/// A topic that is deleted and made again has a new id. It is empty where the server has none.
using TopicIds = std::map<std::string, std::string>;

/// The records from `from` up to, but without, `to`. Compaction and transactions leave gaps among them.
struct OffsetRange {
  TopicPartition source;
  int64_t from = 0;
  int64_t to = 0;

  [[nodiscard]] int64_t size() const { return to - from; }
};

using OffsetRanges = std::vector<OffsetRange>;

int64_t CountOffsets(const OffsetRanges& ranges);
/// Shortens the ranges in proportion to about `most` offsets in all. Each keeps at least one, so that none starves.
void LimitRanges(OffsetRanges& ranges, int64_t most);
/// At most `count` shares of about one size, with no empty range.
std::vector<OffsetRanges> DivideRanges(const OffsetRanges& ranges, int64_t count);

/// `{"topic": {"0": 23, "1": -1}}`. No number may be below `least`.
Result<PartitionOffsets> ParsePartitionOffsets(std::string_view json, int64_t least);
/// `{"topic": [0, 1]}`.
Result<std::set<TopicPartition>> ParseAssignment(std::string_view json);

/// Where a stream goes on.
struct KafkaPosition {
  PartitionOffsets offsets;
  TopicIds topic_ids;
  /// With changeFormat: the columns that events have shown so far, as the JSON of a Delta schema.
  std::string change_columns;

  bool operator==(const KafkaPosition&) const = default;
  [[nodiscard]] std::string ToJson() const;
  static Result<KafkaPosition> FromJson(std::string_view json);
};

}  // namespace lakeload
