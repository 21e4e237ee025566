#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "sources/kafka/offsets.h"
#include "sources/kafka/settings.h"

namespace lakeload {

class KafkaClient;

inline constexpr ErrorClass kKafkaUnreachable{"KAFKA_UNREACHABLE", ErrorKind::kUnavailable};

struct KafkaTopic {
  std::string id;
  int32_t partitions = 0;
  bool is_internal = false;

  bool operator==(const KafkaTopic&) const = default;
};

using KafkaTopics = std::map<std::string, KafkaTopic>;

/// Asks a cluster about its topics, and keeps the clients that are connected to it. Thread-safe.
class KafkaCluster {
 public:
  KafkaCluster(KafkaSettings settings, const Monitor& monitor);
  ~KafkaCluster();

  [[nodiscard]] const KafkaSettings& settings() const { return settings_; }
  [[nodiscard]] const Monitor& monitor() const { return monitor_; }

  Result<std::vector<std::string>> ListTopics();
  /// Leaves out those that do not exist.
  Result<KafkaTopics> Describe(const std::vector<std::string>& names);
  /// For each time, the first offset that has it or a later one, else kLatestOffset. Also takes kEarliestOffset and
  /// kLatestOffset, for a partition's two ends.
  Result<PartitionOffsets> OffsetsAt(const PartitionOffsets& times);

  Result<std::unique_ptr<KafkaClient>> Borrow();
  void GiveBack(std::unique_ptr<KafkaClient> client);

 private:
  /// Repeats a request for as long as it fails with kKafkaUnreachable and the settings allow.
  template <typename T>
  Result<T> Ask(const std::function<Result<T>(KafkaClient&, int timeout_millis)>& request);

  KafkaSettings settings_;
  const Monitor& monitor_;
  std::atomic<bool> has_answered_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<KafkaClient>> idle_;
  KafkaTopics described_;
};

}  // namespace lakeload
