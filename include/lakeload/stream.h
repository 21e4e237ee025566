#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "lakeload/result.h"

namespace lakeload {

struct Trigger {
  enum class Kind : uint8_t {
    /// What is there at the start, in batches; then the stream ends.
    kAvailableNow,
    /// The same in one batch, whatever the limits.
    kOnce,
    /// A batch in each interval, until the stream is cancelled. With 0, as soon as there is something new.
    kProcessingTime,
  };

  Kind kind = Kind::kAvailableNow;
  int64_t interval_micros = 0;
};

/// Of one committed batch.
struct StreamProgress {
  /// The same in each run of a stream.
  std::string stream_id;
  /// Such as `CloudFilesSource[/in]`.
  std::string source;
  /// Counts from 0, across runs.
  int64_t batch_id = 0;
  int64_t started_micros = 0;
  int64_t duration_micros = 0;
  int64_t input_rows = 0;
  int64_t output_rows = 0;
  int64_t rejected_rows = 0;
  int64_t files = 0;
  /// Discovered, and not loaded yet.
  int64_t files_outstanding = 0;
  int64_t bytes_outstanding = 0;
};

/// All are called on the stream's thread.
struct StreamListener {
  /// The stream is valid and has seen what is there, so that kAvailableNow takes nothing that arrives later.
  std::function<void(const std::string& stream_id)> on_start;
  std::function<void(const StreamProgress&)> on_progress;
};

/// What `readStream ... writeStream` says.
struct StreamJob {
  /// With one `STREAM` relation.
  std::string query;
  /// A name as SQL spells it, or a path with a slash. The table is created if need be.
  std::string table;
  /// In place of `table`. Gets a query for the batch's rows, and may use the session. A batch whose call fails or is
  /// cut short is given again, with the same id and rows.
  std::function<Status(int64_t batch_id, const std::string& query)> for_each_batch;
  std::vector<std::string> partition_by;
  /// checkpointLocation, mergeSchema and the like.
  std::map<std::string, std::string> options;
  Trigger trigger;
  StreamListener listener;
};

}  // namespace lakeload
