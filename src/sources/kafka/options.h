#pragma once

#include <optional>
#include <set>
#include <string>

#include "formats/options.h"
#include "plan/binder.h"
#include "sources/kafka/offsets.h"
#include "sources/kafka/settings.h"

namespace lakeload {

/// Which partitions are read: all of `topics`, all of those that match `pattern`, or the `assigned`.
struct KafkaSubscription {
  std::set<std::string> topics;
  std::optional<std::string> pattern;
  std::set<TopicPartition> assigned;

  [[nodiscard]] Result<bool> HasTopic(const std::string& topic) const;
  [[nodiscard]] Result<bool> Has(const TopicPartition& partition) const;
};

/// Where a read starts or ends.
struct KafkaBound {
  /// The option that gave it.
  std::string option;
  /// Whether the numbers are times, not offsets.
  bool is_time = false;
  int64_t for_all = kLatestOffset;
  std::optional<PartitionOffsets> for_each;

  [[nodiscard]] bool Mentions(int64_t number) const;
};

struct KafkaCall {
  KafkaSettings settings;
  KafkaSubscription subscription;
  KafkaBound start;
  KafkaBound end;
  /// Where no record is as late as the starting time. Otherwise that is an error.
  bool starts_late_at_end = false;
  bool includes_headers = false;
  /// With changeFormat, how the values are read.
  ReadOptions reading{.format = FileFormat::kJson};
  int64_t most_offsets = INT64_MAX;
  /// A stream waits for this many, but no longer than the delay.
  int64_t least_offsets = 0;
  int64_t most_delay_micros = int64_t{15} * 60 * 1'000'000;
};

/// Checks the options and the right to use the servers, and does not contact them.
Result<KafkaCall> BindKafkaCall(const PlanContext& context, const SqlSource& source, const Expr& call, bool streams);

}  // namespace lakeload
