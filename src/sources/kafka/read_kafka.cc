#include "sources/kafka/read_kafka.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "plan/reader_call.h"
#include "sources/kafka/changes.h"
#include "sources/kafka/range_reader.h"

namespace lakeload {
namespace {

// Fewer are not worth connections of their own.
constexpr int64_t kLeastOffsetsOfPart = 20'000;

Result<std::shared_ptr<RowSource>> PlanRows(const KafkaPlanner& planner) {
  const KafkaExtent extent = TRY(planner.Survey());
  TRY(planner.CheckFound(extent, {}));
  const PartitionOffsets starts = TRY(planner.Start(extent));
  const PartitionOffsets ends = TRY(planner.End(extent));
  OffsetRanges ranges;
  for (const auto& [source, from] : starts) {
    if (from > ends.at(source)) {
      return Fail("INVALID_OPTIONS", "The read of {} would start at offset {}, after its end at {}.", source.ToString(),
                  from, ends.at(source));
    }
    ranges.push_back({source, from, ends.at(source)});
  }
  const std::shared_ptr<RowSource> records = planner.Rows(extent, ranges, std::make_shared<std::atomic<int64_t>>());
  Schema columns;
  return planner.call().reading.changes.is_debezium ? ReadChanges(planner, extent, ranges, records, columns) : records;
}

}  // namespace

std::shared_ptr<RowSource> NoKafkaRows() { return SourceOfBatches(KafkaSchema(), {}); }

KafkaPlanner::KafkaPlanner(KafkaCall call, const Monitor& monitor)
    : call_(std::move(call)), cluster_(std::make_shared<KafkaCluster>(call_.settings, monitor)) {}

Result<KafkaExtent> KafkaPlanner::Survey() const {
  const KafkaSubscription& subscription = call_.subscription;
  std::vector<std::string> names(subscription.topics.begin(), subscription.topics.end());
  const std::vector<std::string> listed =
      subscription.pattern ? TRY(cluster_->ListTopics()) : std::vector<std::string>();
  for (const std::string& name : listed) {
    if (TRY(subscription.HasTopic(name))) names.push_back(name);
  }
  const KafkaTopics topics = TRY(cluster_->Describe(names));
  KafkaExtent extent;
  for (const auto& [name, topic] : topics) {
    if (topic.is_internal && subscription.pattern) continue;
    extent.topic_ids[name] = topic.id;
    for (TopicPartition source{name}; source.partition < topic.partitions; ++source.partition) {
      if (!subscription.assigned.empty() && !subscription.assigned.contains(source)) continue;
      extent.earliest[source] = kEarliestOffset;
      extent.latest[source] = kLatestOffset;
    }
  }
  extent.earliest = TRY(cluster_->OffsetsAt(extent.earliest));
  extent.latest = TRY(cluster_->OffsetsAt(extent.latest));
  for (auto& [source, latest] : extent.latest) latest = std::max(latest, extent.earliest.at(source));
  return extent;
}

Status KafkaPlanner::CheckFound(const KafkaExtent& extent, const KafkaPosition& before) const {
  const auto missing = [&](std::string_view what) {
    return Fail("KAFKA_TOPIC_NOT_FOUND", "Kafka at {} has no {}.", call_.settings.servers(), what);
  };
  for (const std::string& topic : call_.subscription.topics) {
    if (!extent.topic_ids.contains(topic) && !before.topic_ids.contains(topic))
      return missing("topic " + Quoted(topic));
  }
  for (const TopicPartition& source : call_.subscription.assigned) {
    if (extent.topic_ids.contains(source.topic) && !extent.latest.contains(source) && !before.offsets.contains(source))
      return missing("partition " + source.ToString());
  }
  return {};
}

Result<PartitionOffsets> KafkaPlanner::Resolve(const KafkaExtent& extent, const KafkaBound& bound,
                                               bool may_be_late) const {
  PartitionOffsets offsets = bound.for_each.value_or(PartitionOffsets());
  for (const auto& [source, latest] : extent.latest) {
    if (offsets.emplace(source, bound.for_all).second && bound.for_each)
      return Fail("INVALID_OPTIONS", "{} must name each partition, and lacks {}.", bound.option, source.ToString());
  }
  for (const auto& [source, offset] : offsets) {
    if (!extent.latest.contains(source))
      return Fail("INVALID_OPTIONS", "{} names {}, which is not read.", bound.option, source.ToString());
  }
  if (bound.is_time) offsets = TRY(cluster_->OffsetsAt(offsets));
  for (auto& [source, offset] : offsets) {
    if (bound.is_time && offset < 0 && !may_be_late) {
      return Fail("KAFKA_NO_OFFSET_FOR_TIMESTAMP",
                  "{} has no record as late as {}. To start at its end, set startingOffsetsByTimestampStrategy to "
                  "latest.",
                  source.ToString(), bound.option);
    }
    // A record that was found by its time may have arrived after the survey.
    if (offset == kLatestOffset || (bound.is_time && offset > extent.latest.at(source)))
      offset = extent.latest.at(source);
    offset = offset == kEarliestOffset ? extent.earliest.at(source) : TRY(Within(extent, source, offset));
  }
  return offsets;
}

Result<PartitionOffsets> KafkaPlanner::Start(const KafkaExtent& extent) const {
  return Resolve(extent, call_.start, call_.starts_late_at_end);
}

Result<PartitionOffsets> KafkaPlanner::End(const KafkaExtent& extent) const { return Resolve(extent, call_.end, true); }

Result<int64_t> KafkaPlanner::Within(const KafkaExtent& extent, const TopicPartition& source, int64_t offset) const {
  const int64_t nearest = std::clamp(offset, extent.earliest.at(source), extent.latest.at(source));
  if (offset < nearest) {
    TRY(ReportLoss(Format("The offsets {} to {} of {} are gone unread, as after retention.", offset, nearest - 1,
                          source.ToString())));
  } else if (offset > nearest) {
    TRY(ReportLoss(Format("{} ends at offset {}, before {}.", source.ToString(), nearest, offset)));
  }
  return nearest;
}

Status KafkaPlanner::ReportLoss(const std::string& what) const {
  if (call_.settings.fails_on_data_loss) return KafkaDataLoss(what);
  cluster_->monitor().Notice(what);
  return {};
}

std::shared_ptr<RowSource> KafkaPlanner::Rows(const KafkaExtent& extent, const OffsetRanges& ranges,
                                              const std::shared_ptr<std::atomic<int64_t>>& count) const {
  const int64_t offsets = CountOffsets(ranges);
  const std::vector<OffsetRanges> shares =
      DivideRanges(ranges, std::clamp<int64_t>(offsets / kLeastOffsetsOfPart, 1, static_cast<int64_t>(WorkerCount())));
  const auto open = [shares, count, cluster = cluster_, ids = extent.topic_ids, headers = call_.includes_headers](
                        size_t part, std::span<const size_t> columns) {
    return ReadRanges(cluster, shares[part], ids, {{columns.begin(), columns.end()}, headers}, count);
  };
  return SourceFrom(KafkaSchema(), offsets, shares.size(), open);
}

Result<BoundQuery> ScanKafka(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  const KafkaPlanner planner(TRY(BindKafkaCall(context, source, CallOf(relation), /*streams=*/false)), context.monitor);
  return ScanOf(context, TRY(PlanRows(planner)));
}

}  // namespace lakeload
