#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "sources/kinesis/options.h"

namespace lakeload {

struct KinesisShard {
  std::string id;
  std::vector<std::string> parents;
  bool is_closed = false;
};

/// One stream at one time.
struct KinesisExtent {
  std::string name;
  /// Tells it from an earlier stream of that name.
  int64_t created_millis = 0;
  int64_t retention_hours = 0;
  std::vector<KinesisShard> shards;
  /// By the service's clock.
  int64_t now_millis = 0;
};

struct KinesisRecord {
  std::string sequence;
  std::string partition_key;
  std::string data;
  int64_t arrival_millis = 0;
};

using KinesisRecords = std::vector<KinesisRecord>;

struct KinesisPage {
  KinesisRecords records;
  /// Empty at the end of a closed shard.
  std::string next_iterator;
  bool is_behind = false;
};

/// A place in a shard: after a record or, without one, at a time, which is 0 for the oldest record.
struct ShardPlace {
  std::string stream;
  std::string shard;
  std::string after_sequence;
  int64_t from_millis = 0;

  bool operator==(const ShardPlace&) const = default;
};

/// Kinesis's calls, with retries, and with errors that hold no secret. Thread-safe.
class KinesisClient {
 public:
  /// The clock and the monitor must outlive it.
  static Result<std::shared_ptr<KinesisClient>> Open(KinesisCall call, Clock& clock, const Monitor& monitor);
  KinesisClient(KinesisCall call, std::unique_ptr<AwsService> service, Clock& clock, const Monitor& monitor)
      : call_(std::move(call)), service_(std::move(service)), clock_(clock), monitor_(monitor) {}

  [[nodiscard]] const KinesisCall& call() const { return call_; }
  [[nodiscard]] Clock& clock() const { return clock_; }

  /// Without the shards and the time.
  Result<KinesisExtent> Describe(const std::string& stream);
  Status ListShards(KinesisExtent& extent);
  /// Both of those.
  Result<KinesisExtent> Survey(const std::string& stream);
  Result<std::string> IteratorAt(const ShardPlace& place);
  /// Nothing if the iterator has expired.
  Result<std::optional<KinesisPage>> Fetch(const std::string& stream, const std::string& iterator, int64_t limit);
  /// Fails once the statement is cancelled.
  Status SleepUntil(int64_t micros) const;

 private:
  Result<AwsReply> Call(std::string_view operation, const std::string& stream, const nlohmann::json& body);

  KinesisCall call_;
  std::unique_ptr<AwsService> service_;
  Clock& clock_;
  const Monitor& monitor_;
};

}  // namespace lakeload
