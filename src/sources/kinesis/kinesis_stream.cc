#include "sources/kinesis/kinesis_stream.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "flow/positioned_source.h"
#include "plan/reader_call.h"
#include "sources/kinesis/fetched_pages.h"
#include "sources/kinesis/position.h"
#include "sources/kinesis/shard_reader.h"

namespace lakeload {
namespace {

constexpr int64_t kMillisPerHour = 3'600'000;
// The threads mostly wait for the service. Each holds a reply of up to 10 MiB, in several forms.
constexpr size_t kMostShardsAtOnce = 16;
// An account may describe only 20 streams a second.
constexpr int64_t kDescribeMicros = 10'000'000;

// Sequence numbers are decimals of any length.
bool IsAfter(const std::string& one, const std::string& other) {
  return one.size() != other.size() ? one.size() > other.size() : one > other;
}

std::shared_ptr<RowSource> RowsOf(const std::shared_ptr<FetchedPages>& pages,
                                  const std::shared_ptr<std::atomic<int64_t>>& count) {
  const size_t parts = std::min(pages->size(), WorkerCount());
  return SourceFrom(KinesisSchema(), pages->records(), parts, [=](size_t part, std::span<const size_t> wanted) {
    return StreamFrom([=, columns = std::vector(wanted.begin(), wanted.end()), page = part * pages->size() / parts,
                       end = (part + 1) * pages->size() / parts] mutable -> Result<BatchPtr> {
      if (page == end) return nullptr;
      BatchPtr rows = TRY(KinesisRows(pages->ShardOf(page), TRY(pages->Read(page)), columns));
      ++page;
      *count += rows->num_rows();
      return rows;
    });
  });
}

class KinesisStream final : public PositionedSource {
 public:
  KinesisStream(const FlowContext& context, std::shared_ptr<KinesisClient> client)
      : PositionedSource(context), client_(std::move(client)) {}

 private:
  // One shard's share of a batch.
  struct Fetch {
    const KinesisExtent* extent;
    ShardPosition* position;
    ShardReader* reader;
  };

  Status Survey(const Snapshot& /*table*/) override {
    if (extents_.empty()) TRY(CheckQuery(SourceOfBatches(KinesisSchema(), {})));
    if (extents_.empty() || clock_.NowMicros() - described_micros_ > kDescribeMicros) return DescribeAll();
    for (KinesisExtent& extent : extents_) TRY(client_->ListShards(extent));
    return {};
  }

  Status DescribeAll() {
    described_micros_ = clock_.NowMicros();
    extents_.clear();
    for (const std::string& name : client_->call().streams) extents_.push_back(TRY(client_->Survey(name)));
    return {};
  }

  // "Latest" would mean a later time to the next run, so it is committed before the stream counts as started.
  [[nodiscard]] bool NeedsStartingPoint() const override { return client_->call().starts_at_latest; }

  [[nodiscard]] Status ReportLoss(const std::string& what) const {
    if (client_->call().fails_on_data_loss)
      return Fail("KINESIS_DATA_LOSS", "{} To go on with what is there, set failOnDataLoss to false.", what);
    context().planning.monitor.Notice(what);
    return {};
  }

  static StreamPosition StartOf(const KinesisExtent& extent, int64_t from_millis) {
    StreamPosition stream{extent.created_millis, extent.retention_hours, from_millis};
    // What was gone before the start is no loss.
    const bool is_kept = from_millis > extent.now_millis - (extent.retention_hours * kMillisPerHour);
    for (const KinesisShard& shard : extent.shards)
      stream.shards[shard.id].through_millis = is_kept ? std::min(from_millis, extent.now_millis) : 0;
    return stream;
  }

  // Another run of this stream may have seen more than this one.
  [[nodiscard]] bool IsBeyondExtents(const KinesisPosition& position) const {
    return std::ranges::any_of(extents_, [&](const KinesisExtent& extent) {
      const auto stored = position.find(extent.name);
      if (stored == position.end()) return false;
      const auto& shards = stored->second.shards;
      return stored->second.created_millis != extent.created_millis ||
             (!shards.empty() && !extent.shards.empty() && shards.rbegin()->first > extent.shards.back().id);
    });
  }

  // Adds the shards that are new, and takes out those that have expired.
  Status FitShards(const KinesisExtent& extent, StreamPosition& stream) const {
    for (const KinesisShard& shard : extent.shards) {
      if (!stream.shards.try_emplace(shard.id).second) continue;
      for (const std::string& parent : shard.parents) {
        if (!stream.shards.contains(parent))
          TRY(ReportLoss(Format("{} of {} has expired unread.", parent, Quoted(extent.name))));
      }
    }
    for (auto shard = stream.shards.begin(); shard != stream.shards.end();) {
      const bool is_listed = std::ranges::binary_search(extent.shards, shard->first, {}, &KinesisShard::id);
      if (!is_listed && !shard->second.is_finished && shard->second.through_millis > 0)
        TRY(ReportLoss(
            Format("{} of {} has expired before it was read to its end.", shard->first, Quoted(extent.name))));
      shard = is_listed ? std::next(shard) : stream.shards.erase(shard);
    }
    return {};
  }

  // Streams that the query no longer names stay, in case it names them again.
  Status Fit(KinesisPosition& position) {
    if (IsBeyondExtents(position)) TRY(DescribeAll());
    const KinesisCall& call = client_->call();
    const bool is_first = position.empty();
    for (const KinesisExtent& extent : extents_) {
      const int64_t start = call.starts_at_latest ? extent.now_millis : call.start_millis;
      StreamPosition& stream = position.try_emplace(extent.name, StartOf(extent, is_first ? start : 0)).first->second;
      if (stream.created_millis != extent.created_millis) {
        TRY(ReportLoss(
            Format("The Kinesis stream {} was deleted, and this is another of that name.", Quoted(extent.name))));
        stream = StartOf(extent, 0);
        readers_.clear();
      }
      TRY(FitShards(extent, stream));
    }
    return {};
  }

  // Kinesis goes on with its oldest record, and tells of no gap. Only one from before the position disproves a gap.
  Status CheckNotTrimmed(const KinesisExtent& extent, const StreamPosition& stream, const std::string& id) const {
    const ShardPosition& shard = stream.shards.at(id);
    const int64_t hours = std::min(stream.retention_hours, extent.retention_hours);
    if (shard.through_millis == 0 || shard.through_millis >= extent.now_millis - (hours * kMillisPerHour)) return {};
    const KinesisRecords oldest = TRY(ShardReader(client_, {extent.name, id}).Next(extent));
    if (!oldest.empty() && (shard.sequence.empty() ? oldest[0].arrival_millis < shard.through_millis
                                                   : !IsAfter(oldest[0].sequence, shard.sequence)))
      return {};
    return ReportLoss(
        Format("{} of {} was read up to {} hours ago, and keeps records for {}. Any that came next are gone.", id,
               Quoted(extent.name), (extent.now_millis - shard.through_millis) / kMillisPerHour, hours));
  }

  // A reader keeps its iterator, which spares an idle shard the search from its last record.
  ShardReader& ReaderAt(const ShardPlace& place) {
    ShardReader& reader = readers_.try_emplace({place.stream, place.shard}, client_, place).first->second;
    if (reader.place() != place) reader = ShardReader(client_, place);
    return reader;
  }

  // The shards that are unfinished, and whose parents are not.
  Result<std::vector<Fetch>> DueShards(KinesisPosition& position) {
    std::vector<Fetch> due;
    for (const KinesisExtent& extent : extents_) {
      StreamPosition& stream = position.at(extent.name);
      for (const KinesisShard& shard : extent.shards) {
        ShardPosition& own = stream.shards.at(shard.id);
        const bool waits = std::ranges::any_of(shard.parents, [&](const std::string& id) {
          return stream.shards.contains(id) && !stream.shards.at(id).is_finished;
        });
        if (own.is_finished) readers_.erase({extent.name, shard.id});
        if (own.is_finished || waits) continue;
        own.through_millis = std::max(own.through_millis, ThroughOfParents(stream, shard));
        TRY(CheckNotTrimmed(extent, stream, shard.id));
        due.push_back({&extent, &own, &ReaderAt({extent.name, shard.id, own.sequence, stream.from_millis})});
      }
      stream.retention_hours = extent.retention_hours;
    }
    return due;
  }

  // A shard's records arrive after all those of its parents.
  static int64_t ThroughOfParents(const StreamPosition& stream, const KinesisShard& shard) {
    int64_t through = 0;
    for (const std::string& id : shard.parents) {
      if (stream.shards.contains(id)) through = std::max(through, stream.shards.at(id).through_millis);
    }
    return through;
  }

  Status Run(const Fetch& fetch, int64_t end_micros, FetchedPages& pages) const {
    ShardReader& reader = *fetch.reader;
    do {
      const KinesisRecords records = TRY(reader.Next(*fetch.extent));
      if (records.empty()) break;
      TRY(pages.Add(reader.place(), records));
    } while (clock_.NowMicros() < end_micros);
    *fetch.position = {reader.place().after_sequence, std::max(fetch.position->through_millis, reader.through_millis()),
                       reader.is_finished()};
    return {};
  }

  // Whether a shard has come to its end, which makes its children due.
  Result<bool> FetchDue(KinesisPosition& position, int64_t end_micros, FetchedPages& pages) {
    const std::vector<Fetch> due = TRY(DueShards(position));
    std::vector<Status> outcomes(due.size());
    ParallelFor(due.size(), [&](size_t i) { outcomes[i] = Run(due[i], end_micros, pages); }, kMostShardsAtOnce);
    for (Status& outcome : outcomes) TRY(std::move(outcome));
    return std::ranges::any_of(due, [](const Fetch& fetch) { return fetch.position->is_finished; });
  }

  Result<std::optional<PositionedRows>> RowsAfter(const std::string& text, BatchScope scope) override {
    const KinesisPosition stored = TRY(KinesisPositionFromJson(text));
    if (scope == BatchScope::kStartingPoint && !stored.empty()) return std::nullopt;
    KinesisPosition position = stored;
    TRY(Fit(position));
    const auto pages = std::make_shared<FetchedPages>();
    // A limited batch leaves the children to the next, so that a key's records reach the table in order.
    if (scope == BatchScope::kLimited)
      TRY(FetchDue(position, clock_.NowMicros() + client_->call().fetch_micros, *pages));
    for (bool has_more = scope == BatchScope::kUnlimited; has_more;)
      has_more = TRY(FetchDue(position, INT64_MAX, *pages));
    if (!IsAdvance(stored, position)) return std::nullopt;
    const auto count = std::make_shared<std::atomic<int64_t>>();
    const std::vector<std::string> names(client_->call().streams.begin(), client_->call().streams.end());
    return PositionedRows{.rows = RowsOf(pages, count),
                          .position = KinesisPositionToJson(position),
                          .progress = {.source = Format("KinesisV2[{}]", Join(names, ", "))},
                          .rows_read = count};
  }

  Clock& clock_ = context().planning.env.clock;
  std::shared_ptr<KinesisClient> client_;
  std::vector<KinesisExtent> extents_;
  int64_t described_micros_ = 0;
  // By stream and shard.
  std::map<std::pair<std::string, std::string>, ShardReader> readers_;
};

}  // namespace

Result<std::unique_ptr<FlowSource>> OpenKinesisStream(const FlowContext& context, const Input& input) {
  const PlanContext planning = context.planning.With(input.resolver);
  KinesisCall call = TRY(BindKinesisCall(planning, input.source, CallOf(input.relation), /*streams=*/true));
  return std::make_unique<KinesisStream>(
      context, TRY(KinesisClient::Open(std::move(call), planning.env.clock, planning.monitor)));
}

}  // namespace lakeload
