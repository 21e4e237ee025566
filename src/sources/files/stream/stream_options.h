#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ledger/ledger.h"
#include "sources/files/load.h"
#include "sources/files/read_files.h"
#include "storage/file_events.h"
#include "types/calendar.h"

namespace lakeload {

enum class EvolutionMode : uint8_t { kNone, kRescue, kAddNewColumns, kWidenTypes, kFailOnNewColumns };
/// Whose queues are removed, of those that Lakeload has made for a source.
enum class TearDown : uint8_t { kNone, kStream, kSource };
enum class CleanMode : uint8_t { kOff, kDelete, kMove };

/// Auto Loader's own options.
struct FileStreamOptions {
  /// Canonical, as is `move_destination`.
  std::optional<std::string> schema_location;
  EvolutionMode evolution = EvolutionMode::kAddNewColumns;
  bool stops_on_schema_change = false;
  bool includes_existing = true;
  bool allows_overwrites = false;
  OnChange on_change = OnChange::kSkip;
  Ownership others_loads = Ownership::kForeign;
  int64_t most_files = 1000;
  int64_t most_bytes = INT64_MAX;
  std::optional<int64_t> most_age_micros;
  CleanMode clean = CleanMode::kOff;
  int64_t retention_micros = 30 * kMicrosPerDay;
  std::optional<std::string> move_destination;
  bool is_notified = false;
  /// By the queue of the source's external location.
  bool has_managed_events = false;
  TearDown tear_down = TearDown::kNone;
  QueueSettings queue;
  std::optional<int64_t> backfill_micros;
};

/// `STREAM read_files(...)` or `cloud_files(...)`.
struct FileStreamCall {
  /// With only the reader's options, `format` among them.
  ReadFilesCall read;
  FileStreamOptions stream;
  /// The defaults are those of cloud_files: strings, and a `*` that crosses folders.
  bool is_auto_loader = false;
};

/// Takes the stream's own options out of `options`. Names ignore letter case and the prefix `cloudFiles.`.
Result<FileStreamOptions> TakeStreamOptions(const PlanContext& context, const SqlSource& source,
                                            std::vector<SqlOption>& options, FileStreamOptions stream = {});
Result<FileStreamCall> BindFileStream(const PlanContext& context, const SqlSource& source, const Relation& relation);
/// With a stream's defaults.
Result<ReadOptions> BindStreamReadOptions(const PlanContext& context, const SqlSource& source,
                                          const FileStreamCall& call, FileFormat format);

}  // namespace lakeload
