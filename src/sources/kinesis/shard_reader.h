#pragma once

#include <span>

#include "sources/kinesis/client.h"
#include "types/arrays.h"

namespace lakeload {

/// Reads one shard in order. Not thread-safe.
class ShardReader {
 public:
  ShardReader(std::shared_ptr<KinesisClient> client, ShardPlace place)
      : client_(std::move(client)), place_(std::move(place)) {}

  /// The next records. None once it has given all that the shard had at the time of the extent, and perhaps later ones.
  Result<KinesisRecords> Next(const KinesisExtent& extent);

  /// After the last record that it has given.
  [[nodiscard]] const ShardPlace& place() const { return place_; }
  /// The shard is closed, and has no more.
  [[nodiscard]] bool is_finished() const { return is_finished_; }
  /// It has given all records that arrived before this time.
  [[nodiscard]] int64_t through_millis() const { return through_millis_; }

 private:
  /// `from` counts only where there is no iterator, or it has expired.
  Result<KinesisPage> Fetch(const ShardPlace& from, int64_t limit);
  Result<KinesisPage> NextPage();

  std::shared_ptr<KinesisClient> client_;
  ShardPlace place_;
  std::string iterator_;
  int64_t next_fetch_micros_ = 0;
  int64_t through_millis_ = 0;
  bool has_started_ = false;
  bool is_finished_ = false;
};

/// The columns of read_kinesis.
const Schema& KinesisSchema();

/// A row for each record, and for each one inside an aggregate. `columns` are indices into KinesisSchema.
Result<BatchPtr> KinesisRows(const ShardPlace& shard, const KinesisRecords& records, std::span<const size_t> columns);

}  // namespace lakeload
