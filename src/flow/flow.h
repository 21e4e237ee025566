#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flow/task_writer.h"
#include "lakeload/stream.h"
#include "ledger/ledger.h"
#include "plan/changes/change_plan.h"
#include "sql/flows.h"

namespace lakeload {

/// The table property that tells one life of a streaming table from the next. A full refresh changes it.
inline constexpr std::string_view kStreamIdProperty = "lakeload.streamId";

/// What a stream's aggregate writes.
enum class OutputMode : uint8_t {
  /// kAppend where a watermark allows, else kComplete.
  kAsPossible,
  /// Each group once, when the watermark has passed it.
  kAppend,
  /// All groups, in place of the table's rows.
  kComplete,
};

/// What a flow's commits have done, added up.
struct FlowCounts {
  int64_t batches = 0;
  /// Inserted or updated.
  int64_t written_rows = 0;
  int64_t deleted_rows = 0;
  /// With those that an expectation dropped.
  int64_t rejected_rows = 0;
  ExpectationCounts expectations;
  /// Of a materialized view: it has read only the rows that its inputs had gained.
  bool is_incremental = false;
};

/// One way in which rows reach a table: from a source, through a query, into a sink.
struct Flow {
  /// What the query's spans point into.
  SqlSource source;
  /// Of a stream. It has one STREAM relation, which may lie in a view.
  QueryPtr query;
  /// Names a stream's files and position in the table's ledger, which can hold those of many. Empty for a statement
  /// that is a single batch.
  std::string id;
  /// As users know it.
  std::string name;
  /// For the table's history.
  std::string operation = "STREAMING UPDATE";
  LoadKind kind = LoadKind::kNewFiles;
  /// A folder of the stream's own, which need not exist.
  std::string checkpoint;

  /// The table may gain columns.
  bool merge_schema = false;
  /// The table's columns were declared, so values are converted to their types. Otherwise a column takes only the
  /// types that it holds without loss.
  bool converts = false;
  /// For a table that has no columns yet.
  std::vector<std::string> partition_by;
  /// If any, a row takes the place of the one that has its values in these columns.
  std::vector<std::string> keys;
  /// If set, the rows are changes, and this is how they apply.
  std::shared_ptr<const AutoCdc> changes;
  OutputMode output_mode = OutputMode::kAsPossible;
  /// The table has other flows, which are independent of this one.
  bool shares_table = false;
  /// The next batch takes the place of the table's rows, ledger and metadata, even if it has no rows.
  std::optional<Metadata> starts_over;

  /// Called with each version that the flow builds on, and may refuse it.
  std::function<Status(const Snapshot&)> check_table;
  /// Called with the table at a stream's start and after each batch.
  std::function<Status(const Snapshot&)> after_batch;
  /// If set, each commit adds its counts.
  FlowCounts* counts = nullptr;
  Trigger trigger;
  StreamListener listener;
  /// As SQL spells it, for advice.
  std::string table_name;
};

/// The references outlive the flow's source.
struct FlowContext {
  const PlanContext& planning;
  Engine& engine;
  const Flow& flow;

  /// For one batch: it has the time of now, and has seen no table yet.
  [[nodiscard]] PlanContext BatchPlanning() const;
};

/// The version of the table that a batch is to be committed on top of.
struct BatchTarget {
  const Transaction& transaction;
  Ledger ledger;
  /// What the rows are written under: the table's, unless the flow starts over or its rows are changes.
  Metadata metadata;
  /// For metadata that has no columns yet.
  std::vector<std::string> partition_by;
  /// The JSON object that the flow has stored.
  std::string state;

  /// For rows that are only written to be read again: it takes any columns, and has no rules.
  [[nodiscard]] BatchTarget ForStaging() const;
};

/// What a source gives for one batch, in the same form whatever the source.
struct BatchOutput {
  /// Rows of earlier batches that this one takes back.
  struct Retraction {
    ChangePlan deletion;
    /// If set, to delete no row is this error.
    std::optional<Error> if_no_row;
    /// How many of the batch's first data files hold only rows that correct nothing.
    int64_t appended_files = 0;
    /// For the tables downstream. Its count of files is left to the sink.
    std::optional<Correction> correction;
  };

  /// With the columns that the batch adds.
  Metadata metadata;
  TaskOutput written;
  /// As in WritePlan.
  std::map<size_t, GivenColumn> given;
  std::optional<Retraction> retraction;
  /// If set, the rows are the input of its first step, and were written for staging.
  std::shared_ptr<const StatefulQuery> stateful;
  /// For a snapshot of changes, its version as a constant.
  std::optional<TypedExpr> snapshot_version;
  /// Of changes: some have the operation kForget.
  bool forgets = false;
  /// Of changes: a delete comes before an upsert of the same sequence, as when a table's version has written a row
  /// anew.
  bool deletes_first = false;
  /// Of changes: each follows all that the table has had, so none need be kept to put later ones in order.
  bool is_in_order = false;
  /// As in FlowCounts.
  bool is_incremental = false;
  /// The rows take the place of all the table's.
  bool replaces_rows = false;
  /// Earlier batches may have had some of the same rows, which must not become rejects twice.
  bool may_repeat_rows = false;
  /// For the ledger.
  StagedEntries entries;
  /// A JSON object, whose fields go into the flow's state.
  std::string state = "{}";
  /// The source's own, for the history.
  Properties metrics;
  /// With what only the source knows: its name, the input rows and the files.
  StreamProgress progress;
  /// False if it only keeps the ledger up to date, and so gets no number and no report.
  bool is_counted = true;
  /// False if it needs a commit only where the sink finds a change in it.
  bool advances = true;
};

/// Writes the rows that the target lacks, as data files of its transaction. It is called again after each lost race,
/// and may keep what is still good. Gives nothing if there is nothing to commit.
using BatchWriter = std::function<Result<std::optional<BatchOutput>>(const BatchTarget&)>;

struct BatchResult {
  bool is_committed = false;
  bool is_counted = false;
  StreamProgress progress;
  int64_t deleted_rows = 0;
};

enum class BatchScope : uint8_t {
  /// No rows. It records where a stream starts that takes only what arrives from now on.
  kStartingPoint,
  /// What the source's limits allow.
  kLimited,
  kUnlimited,
};

/// The STREAM relation of a query, and what it has not yet given to a table.
class FlowSource {
 public:
  virtual ~FlowSource() = default;

  /// Settles what the next batches may take. Nothing that arrives later is loaded before the next call.
  virtual Status Discover(const Snapshot& table) = 0;
  /// False if there is no such batch. One that is opened may still turn out to hold nothing.
  virtual Result<bool> OpenBatch(const Snapshot& table, BatchScope scope) = 0;
  /// As a BatchWriter.
  virtual Result<std::optional<BatchOutput>> WriteBatch(const BatchTarget& target) = 0;
  /// Tells that the batch has committed, or had no need to.
  virtual Status CloseBatch(const Snapshot& table, const BatchResult& result) = 0;

  /// The columns that identify a row, if the source gives rows again when they change.
  [[nodiscard]] virtual std::vector<std::string> keys() const { return {}; }
  /// Whether Wait tells of arrivals. Otherwise Discover is called at intervals.
  [[nodiscard]] virtual bool is_notified() const { return false; }
  /// For a notified source: returns when Discover may find more, and after this time at the latest.
  virtual Status Wait(int64_t /*micros*/) { return {}; }
};

}  // namespace lakeload
