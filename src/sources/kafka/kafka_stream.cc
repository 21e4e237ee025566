#include <algorithm>

#include "base/text.h"
#include "delta/schema/schema_json.h"
#include "flow/positioned_source.h"
#include "plan/reader_call.h"
#include "sources/kafka/changes.h"
#include "sources/kafka/read_kafka.h"

namespace lakeload {
namespace {

class KafkaStream final : public PositionedSource {
 public:
  KafkaStream(const FlowContext& context, KafkaCall call)
      : PositionedSource(context), planner_(std::move(call), context.planning.monitor) {}

  Status CloseBatch(const Snapshot& table, const BatchResult& result) override {
    if (result.is_committed) last_batch_micros_ = clock_.NowMicros();
    return PositionedSource::CloseBatch(table, result);
  }

 private:
  [[nodiscard]] bool HasChanges() const { return planner_.call().reading.changes.is_debezium; }

  Status Survey(const Snapshot& /*table*/) override {
    if (!std::exchange(has_checked_query_, true) && !HasChanges()) TRY(CheckQuery(NoKafkaRows()));
    extent_ = TRY(planner_.Survey());
    return {};
  }

  // "Latest" would mean later offsets to the next run, so it is committed before the stream counts as started.
  [[nodiscard]] bool NeedsStartingPoint() const override {
    return planner_.call().start.Mentions(kLatestOffset) || planner_.call().starts_late_at_end;
  }

  [[nodiscard]] Result<KafkaPosition> Start() const {
    TRY(planner_.CheckFound(extent_, {}));
    return KafkaPosition{TRY(planner_.Start(extent_)), extent_.topic_ids};
  }

  [[nodiscard]] bool IsReplaced(const KafkaPosition& position, const std::string& topic) const {
    const auto before = position.topic_ids.find(topic);
    const auto now = extent_.topic_ids.find(topic);
    return before != position.topic_ids.end() && now != extent_.topic_ids.end() && before->second != now->second &&
           !before->second.empty() && !now->second.empty();
  }

  [[nodiscard]] Result<bool> IsBeyondExtent(const KafkaPosition& position) const {
    for (const auto& [source, offset] : position.offsets) {
      const auto latest = extent_.latest.find(source);
      if (latest == extent_.latest.end() ? TRY(planner_.call().subscription.Has(source))
                                         : offset > latest->second || IsReplaced(position, source.topic))
        return true;
    }
    return false;
  }

  // Takes out the partitions that are gone. Those that the query no longer names stay, in case it names them again.
  Status DropDeleted(KafkaPosition& position) const {
    std::set<std::string> deleted;
    for (const auto& [source, offset] : position.offsets) {
      if (IsReplaced(position, source.topic) ||
          (!extent_.latest.contains(source) && TRY(planner_.call().subscription.Has(source))))
        deleted.insert(source.topic);
    }
    for (const std::string& topic : deleted) {
      TRY(planner_.ReportLoss(Format("The topic {} that this stream has read was deleted{}.", Quoted(topic),
                                     extent_.topic_ids.contains(topic) ? ", and this is another of that name" : "")));
    }
    std::erase_if(position.offsets, [&](const auto& entry) { return deleted.contains(entry.first.topic); });
    return {};
  }

  // The stored position, fitted to the partitions that there are now.
  Result<KafkaPosition> Resume(const KafkaPosition& stored) {
    // Another run of this stream may have seen more than this one.
    if (TRY(IsBeyondExtent(stored))) extent_ = TRY(planner_.Survey());
    TRY(planner_.CheckFound(extent_, stored));
    KafkaPosition position = stored;
    TRY(DropDeleted(position));
    const KafkaSubscription& subscription = planner_.call().subscription;
    for (const auto& [source, earliest] : extent_.earliest) {
      // All of a new partition is due, unless it is new only to the query.
      const bool is_due =
          subscription.pattern || (subscription.assigned.empty() && stored.topic_ids.contains(source.topic));
      int64_t& offset = position.offsets.emplace(source, is_due ? 0 : earliest).first->second;
      offset = TRY(planner_.Within(extent_, source, offset));
    }
    for (const auto& [topic, id] : extent_.topic_ids) position.topic_ids[topic] = id;
    return position;
  }

  [[nodiscard]] bool WaitsForMore(int64_t offsets) const {
    return context().flow.trigger.kind == Trigger::Kind::kProcessingTime && offsets < planner_.call().least_offsets &&
           clock_.NowMicros() - last_batch_micros_ < planner_.call().most_delay_micros;
  }

  // The position keeps the columns of changes, so that the query also binds to a batch whose events lack some.
  Result<std::shared_ptr<RowSource>> Decoded(std::shared_ptr<RowSource> records, const OffsetRanges& ranges,
                                             KafkaPosition& position) const {
    if (!HasChanges()) return records;
    Schema columns = position.change_columns.empty() ? Schema() : TRY(SchemaFromJson(position.change_columns));
    records = TRY(ReadChanges(planner_, extent_, ranges, records, columns));
    if (!columns.empty()) position.change_columns = SchemaToJson(columns);
    return records;
  }

  Result<std::optional<PositionedRows>> RowsAfter(const std::string& text, BatchScope scope) override {
    if (scope == BatchScope::kStartingPoint) {
      if (text != kNoPosition) return std::nullopt;
      KafkaPosition start = TRY(Start());
      const std::shared_ptr<RowSource> rows = TRY(Decoded(NoKafkaRows(), {}, start));
      return PositionedRows{rows, start.ToJson()};
    }
    std::optional<KafkaPosition> stored;
    if (text != kNoPosition) stored = TRY(KafkaPosition::FromJson(text));
    KafkaPosition position = TRY(stored ? Resume(*stored) : Start());
    OffsetRanges ranges;
    for (const auto& [source, latest] : extent_.latest) ranges.push_back({source, position.offsets.at(source), latest});
    if (const int64_t offsets = CountOffsets(ranges); position == stored && (offsets == 0 || WaitsForMore(offsets)))
      return std::nullopt;
    if (scope == BatchScope::kLimited) LimitRanges(ranges, planner_.call().most_offsets);
    for (const OffsetRange& range : ranges) position.offsets[range.source] = range.to;
    const auto count = std::make_shared<std::atomic<int64_t>>();
    std::vector<std::string> topics;
    for (const auto& [topic, id] : extent_.topic_ids) topics.push_back(topic);
    const std::shared_ptr<RowSource> rows = TRY(Decoded(planner_.Rows(extent_, ranges, count), ranges, position));
    return PositionedRows{.rows = rows,
                          .position = position.ToJson(),
                          .progress = {.source = Format("KafkaV2[{}]", Join(topics, ", "))},
                          .rows_read = count};
  }

  Clock& clock_ = context().planning.env.clock;
  KafkaPlanner planner_;
  KafkaExtent extent_;
  int64_t last_batch_micros_ = clock_.NowMicros();
  bool has_checked_query_ = false;
};

}  // namespace

Result<std::unique_ptr<FlowSource>> OpenKafkaStream(const FlowContext& context, const Input& input) {
  KafkaCall read =
      TRY(BindKafkaCall(context.planning.With(input.resolver), input.source, CallOf(input.relation), /*streams=*/true));
  return std::make_unique<KafkaStream>(context, std::move(read));
}

}  // namespace lakeload
