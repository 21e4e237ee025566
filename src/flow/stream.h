#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "delta/commit.h"
#include "delta/snapshot.h"
#include "lakeload/stream.h"
#include "plan/binder.h"
#include "query/engine.h"

namespace lakeload {

/// The table property that names the one stream which may write to a streaming table.
inline constexpr std::string_view kStreamIdProperty = "lakeload.streamId";

struct Flow {
  /// What the query's spans point into.
  SqlSource source;
  /// With one STREAM relation, which may lie in a view.
  QueryPtr query;
  /// Names the stream's files and state in the table's ledger.
  std::string id;
  /// A folder of the stream's own, which need not exist.
  std::string checkpoint;
  /// The table may gain columns.
  bool merge_schema = false;
  /// For a table that has no columns yet.
  std::vector<std::string> partition_by;
  /// The one batch takes the place of the table's rows, ledger and metadata, even if it has no rows.
  std::optional<Metadata> starts_over;
  /// Called with each version that the stream builds on, and may refuse it.
  std::function<Status(const Snapshot&)> check_table;
  /// Called with the table at the start and after each batch.
  std::function<Status(const Snapshot&)> after_batch;
  Trigger trigger;
  StreamListener listener;
  /// As SQL spells it, for advice.
  std::string table_name;
};

/// The STREAM relation of a query, and what it has not yet given to a table.
class FlowSource {
 public:
  virtual ~FlowSource() = default;

  /// Settles what the next batches may take. Nothing that arrives later is loaded before the next call.
  virtual Status Discover(const Snapshot& table) = 0;
  /// Commits rows together with the record of them, whoever else runs the same stream. Nothing if none are left.
  /// The result lacks the stream's id and the times.
  virtual Result<std::optional<StreamProgress>> LoadBatch(const Snapshot& table, bool is_limited) = 0;
  /// Whether Wait tells of arrivals. Otherwise Discover is called at intervals.
  [[nodiscard]] virtual bool is_notified() const { return false; }
  /// For a notified source: returns when Discover may find more, and after this time at the latest.
  virtual Status Wait(int64_t /*micros*/) { return {}; }
};

/// What a source works with. The references outlive it.
struct FlowContext {
  const PlanContext& planning;
  Engine& engine;
  const Flow& request;

  /// For one batch: with the time of now, no table seen yet, and `rows` as what the STREAM relation gives.
  [[nodiscard]] PlanContext BatchPlanning() const;
};

/// Fails once a streaming table has been fully refreshed, and so belongs to another stream than this one.
Status CheckStillCurrent(const Flow& request, const Snapshot& table);
/// Sets the operation and the parameters that the history shows.
void NameAsBatch(Changes& changes, const std::string& stream_id, int64_t batch_id, bool starts_over);

/// How many batches a stream has committed to the table.
Result<int64_t> CountBatches(const Snapshot& table, const std::string& stream_id);

Status RunStream(const FlowContext& context, FlowSource& source, const Snapshot& table);
/// Runs batches into the table as the trigger says. A stream that is cancelled fails with CANCELLED.
Status RunStream(const PlanContext& context, Engine& engine, const Snapshot& table, const Flow& request);

}  // namespace lakeload
