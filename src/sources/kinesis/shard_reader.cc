#include "sources/kinesis/shard_reader.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <array>

#include "plan/row_function.h"
#include "sources/kinesis/aggregate.h"

namespace lakeload {

Result<KinesisPage> ShardReader::Fetch(const ShardPlace& from, int64_t limit) {
  constexpr int kMostExpiries = 10;
  for (int expiries = 0; expiries < kMostExpiries; ++expiries) {
    TRY(client_->SleepUntil(next_fetch_micros_));
    if (iterator_.empty()) iterator_ = TRY(client_->IteratorAt(from));
    next_fetch_micros_ = client_->clock().NowMicros() + client_->call().fetch_period_micros;
    std::optional<KinesisPage> page = TRY(client_->Fetch(from.stream, iterator_, limit));
    iterator_ = page ? page->next_iterator : "";
    if (page) return *std::move(page);
  }
  return Fail("KINESIS_UNAVAILABLE", "Each new iterator of {} expires at once.", from.shard);
}

Result<KinesisPage> ShardReader::NextPage() {
  // It jumps to a time only if there is much before that, as kinesalite never answers for one after the last record.
  if (!std::exchange(has_started_, true) && place_.after_sequence.empty() && place_.from_millis > 0) {
    KinesisPage oldest = TRY(Fetch({place_.stream, place_.shard}, 1));
    const bool is_wanted = !oldest.records.empty() && oldest.records[0].arrival_millis >= place_.from_millis;
    if (is_wanted || !oldest.is_behind || iterator_.empty()) return oldest;
    iterator_.clear();
  }
  return Fetch(place_, client_->call().records_per_fetch);
}

Result<KinesisRecords> ShardReader::Next(const KinesisExtent& extent) {
  const auto shard = std::ranges::find(extent.shards, place_.shard, &KinesisShard::id);
  const bool is_closed = shard != extent.shards.end() && shard->is_closed;
  // Kinesis refuses a start in the future.
  if (place_.after_sequence.empty() && place_.from_millis > extent.now_millis) {
    if (!is_closed) through_millis_ = extent.now_millis;
    is_finished_ = is_closed;
  }
  while (!is_finished_ && (is_closed || through_millis_ < extent.now_millis)) {
    KinesisPage page = TRY(NextPage());
    is_finished_ = iterator_.empty();
    if (page.records.empty()) {
      // An empty page may also stand for a stretch of time without records.
      if (!page.is_behind && !is_closed && !is_finished_)
        through_millis_ = std::max(through_millis_, extent.now_millis);
      continue;
    }
    place_.after_sequence = page.records.back().sequence;
    // The next page may hold more records of the same millisecond.
    through_millis_ = std::max(through_millis_, page.records.back().arrival_millis - 1);
    std::erase_if(page.records,
                  [&](const KinesisRecord& record) { return record.arrival_millis < place_.from_millis; });
    if (!page.records.empty()) return std::move(page.records);
  }
  return KinesisRecords();
}

const Schema& KinesisSchema() {
  static const Schema kSchema = {
      {"partitionKey", TypeKind::kString},   {"data", TypeKind::kBinary},
      {"stream", TypeKind::kString},         {"shardId", TypeKind::kString},
      {"sequenceNumber", TypeKind::kString}, {"approximateArrivalTimestamp", TypeKind::kTimestamp}};
  return kSchema;
}

Result<BatchPtr> KinesisRows(const ShardPlace& shard, const KinesisRecords& records, std::span<const size_t> columns) {
  Schema schema;
  for (const size_t column : columns) schema.push_back(KinesisSchema()[column]);
  std::vector<ColumnWriter> writers;
  for (const Field& field : schema) writers.emplace_back(field.type);
  int64_t rows = 0;
  for (const KinesisRecord& record : records) {
    const UserRecord whole{record.partition_key, record.data};
    for (const UserRecord& part : SplitAggregate(record.data).value_or(std::vector{whole})) {
      const std::array<std::string_view, 5> texts = {part.partition_key, part.data, shard.stream, shard.shard,
                                                     record.sequence};
      for (size_t i = 0; i < columns.size(); ++i) {
        const bool is_put = columns[i] < texts.size() ? writers[i].Put(texts.at(columns[i]))
                                                      : writers[i].Put(record.arrival_millis * 1000);
        if (!is_put) return Failure(writers[i].error());
      }
      ++rows;
    }
  }
  arrow::ArrayVector arrays;
  for (ColumnWriter& writer : writers) arrays.push_back(TRY(writer.Finish()));
  return arrow::RecordBatch::Make(ToArrowSchema(schema), rows, std::move(arrays));
}

}  // namespace lakeload
