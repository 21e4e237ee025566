#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "flow/flow.h"
#include "plan/inputs.h"
#include "sources/kafka/cluster.h"
#include "sources/kafka/options.h"

namespace lakeload {

/// What the subscribed partitions hold at one time.
struct KafkaExtent {
  TopicIds topic_ids;
  PartitionOffsets earliest;
  PartitionOffsets latest;
};

/// Turns a call's options into offsets, by asking its cluster.
class KafkaPlanner {
 public:
  KafkaPlanner(KafkaCall call, const Monitor& monitor);

  [[nodiscard]] const KafkaCall& call() const { return call_; }
  [[nodiscard]] const Monitor& monitor() const { return cluster_->monitor(); }

  /// Leaves out what does not exist.
  [[nodiscard]] Result<KafkaExtent> Survey() const;
  /// Fails if a topic or partition that the call names is neither in the extent nor among those read before.
  [[nodiscard]] Status CheckFound(const KafkaExtent& extent, const KafkaPosition& before) const;
  /// Where the call starts in each partition of the extent.
  [[nodiscard]] Result<PartitionOffsets> Start(const KafkaExtent& extent) const;
  [[nodiscard]] Result<PartitionOffsets> End(const KafkaExtent& extent) const;
  /// The nearest offset that the partition has. If that is another one, it reports a loss.
  [[nodiscard]] Result<int64_t> Within(const KafkaExtent& extent, const TopicPartition& source, int64_t offset) const;
  /// An error or a notice, as failOnDataLoss says. `what` is a sentence.
  [[nodiscard]] Status ReportLoss(const std::string& what) const;

  /// `count` is of the records that are read. Gaps make them fewer than the offsets.
  [[nodiscard]] std::shared_ptr<RowSource> Rows(const KafkaExtent& extent, const OffsetRanges& ranges,
                                                const std::shared_ptr<std::atomic<int64_t>>& count) const;

 private:
  [[nodiscard]] Result<PartitionOffsets> Resolve(const KafkaExtent& extent, const KafkaBound& bound,
                                                 bool may_be_late) const;

  KafkaCall call_;
  std::shared_ptr<KafkaCluster> cluster_;
};

/// Only the columns.
std::shared_ptr<RowSource> NoKafkaRows();
/// read_kafka without STREAM. The offsets are settled here.
Result<BoundQuery> ScanKafka(const PlanContext& context, const SqlSource& source, const Relation& relation);

/// `STREAM read_kafka(...)`. Its position is the next offset of each partition.
Result<std::unique_ptr<FlowSource>> OpenKafkaStream(const FlowContext& context, const Input& input);

}  // namespace lakeload
