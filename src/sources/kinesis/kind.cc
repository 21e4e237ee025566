#include <algorithm>

#include "plan/reader_call.h"
#include "sources/kinesis/kinesis_stream.h"
#include "sources/kinesis/shard_reader.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

Result<std::shared_ptr<KinesisClient>> Connect(const PlanContext& context, const SqlSource& source,
                                               const Relation& relation) {
  return KinesisClient::Open(TRY(BindKinesisCall(context, source, CallOf(relation), relation.streams)),
                             context.env.clock, context.monitor);
}

Result<BoundQuery> Scan(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  constexpr int64_t kGuessedRows = 100'000;
  const std::shared_ptr<KinesisClient> client = TRY(Connect(context, source, relation));
  std::vector<std::pair<std::shared_ptr<const KinesisExtent>, ShardPlace>> shards;
  for (const std::string& name : client->call().streams) {
    const auto extent = std::make_shared<const KinesisExtent>(TRY(client->Survey(name)));
    for (const KinesisShard& shard : extent->shards)
      shards.emplace_back(extent, ShardPlace{name, shard.id, "", client->call().start_millis});
  }
  const auto open = [client, shards](size_t part, std::span<const size_t> wanted) {
    return StreamFrom([extent = shards[part].first, reader = ShardReader(client, shards[part].second),
                       columns = std::vector(wanted.begin(), wanted.end())] mutable -> Result<BatchPtr> {
      const KinesisRecords records = TRY(reader.Next(*extent));
      return records.empty() ? nullptr : KinesisRows(reader.place(), records, columns);
    });
  };
  return ScanOf(context, SourceFrom(KinesisSchema(), kGuessedRows, shards.size(), open));
}

Result<BoundQuery> DescribeStream(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  TRY(BindKinesisCall(context, source, CallOf(relation), /*streams=*/true));
  return ScanOf(context, SourceOfBatches(KinesisSchema(), {}));
}

Result<std::string> LastAfter(const std::shared_ptr<KinesisClient>& client, const KinesisExtent& extent,
                              ShardPlace place) {
  ShardReader reader(client, std::move(place));
  for (bool has_more = true; has_more;) has_more = !TRY(reader.Next(extent)).empty();
  return reader.place().after_sequence;
}

// No call tells a shard's last record. So this looks ever further back, and a busy shard is hardly read.
Result<std::string> LastSequence(const std::shared_ptr<KinesisClient>& client, const KinesisExtent& extent,
                                 const std::string& shard, const std::optional<std::string>& known) {
  constexpr int64_t kFirstMillis = 5000;
  for (int64_t back = kFirstMillis; back < extent.retention_hours * 3'600'000; back *= 30) {
    std::string last = TRY(LastAfter(client, extent, {extent.name, shard, "", extent.now_millis - back}));
    if (!last.empty()) return last;
    if (known) break;
  }
  return LastAfter(client, extent, {extent.name, shard, known.value_or("")});
}

Result<SourceMarks> MarkShards(const PlanContext& context, const Input& input, const SourceMarks& known) {
  const std::shared_ptr<KinesisClient> client = TRY(Connect(context, input.source, input.relation));
  SourceMarks marks;
  for (const std::string& name : client->call().streams) {
    const KinesisExtent extent = TRY(client->Survey(name));
    for (const KinesisShard& shard : extent.shards) {
      const std::string prefix = Format("{} {} {} ", name, extent.created_millis, shard.id);
      std::optional<std::string> before;
      if (const auto mark = known.lower_bound(prefix); mark != known.end() && mark->starts_with(prefix))
        before = mark->substr(prefix.size());
      marks.insert(prefix + TRY(LastSequence(client, extent, shard.id, before)));
    }
  }
  return marks;
}

}  // namespace

const SourceKind& KinesisKind() {
  static const SourceKind kKind{
      .functions = {"read_kinesis"},
      .scan = Scan,
      .describe_stream = DescribeStream,
      .open_stream = OpenKinesisStream,
      .mark_contents = MarkShards,
      .connection_types = {{"kinesis", "", kKinesisLoginOptions, "region endpoint rolearn", PrepareKinesisConnection}}};
  return kKind;
}

}  // namespace lakeload
