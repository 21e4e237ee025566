#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/error.h"

namespace lakeload {

struct ShardPosition {
  /// Of the last record that was loaded. Empty if there was none.
  std::string sequence;
  /// All records that arrived before this time are loaded. 0 until the shard is first read.
  int64_t through_millis = 0;
  bool is_finished = false;
};

struct StreamPosition {
  int64_t created_millis = 0;
  int64_t retention_hours = 0;
  /// Records that arrived earlier are not wanted.
  int64_t from_millis = 0;
  std::map<std::string, ShardPosition> shards;
};

/// By the streams' names.
using KinesisPosition = std::map<std::string, StreamPosition>;

std::string KinesisPositionToJson(const KinesisPosition& position);
Result<KinesisPosition> KinesisPositionFromJson(const std::string& text);

/// Whether `after` is worth a commit: it differs in more than times, or those would else grow too old to show that
/// retention has removed nothing.
bool IsAdvance(const KinesisPosition& before, const KinesisPosition& after);

}  // namespace lakeload
