#pragma once

#include <atomic>
#include <deque>
#include <future>

#include "sources/log/readers.h"
#include "sources/log/unchanged_values.h"

namespace lakeload {

inline constexpr int64_t kCopyBatchRows = 10'000'000;

/// A table that is wanted from a log, and how far its destination has come.
struct FeedTable {
  /// Tells it from the reader's other destinations.
  std::string id;
  std::vector<std::string> name;
  /// Without keys, it takes the source's.
  ChangeSelection selection;
  /// The destination's. If it differs from the stored one, the table is copied again.
  std::string filter;
  std::optional<LogPosition> position;
  /// A first copy commits after about this many rows. Nothing for one commit.
  std::optional<int64_t> copy_batch_rows;
  /// It gets no batch, but the server keeps its changes.
  bool is_paused = false;
  /// Its position could not be read, so the server keeps all changes. It must be paused.
  bool is_unknown = false;
  RowFinder find_rows;
};

/// What one commit to one destination holds.
struct FeedBatch {
  enum class Kind : uint8_t {
    /// It has no rows, and its columns may not fit the destination's.
    kPosition,
    /// The destination has none with their keys, or keeps each change.
    kNewRows,
    kChanges,
    /// All that the source has.
    kAllRows,
  };

  size_t table = 0;
  Kind kind = Kind::kPosition;
  /// With ChangeFields().
  std::shared_ptr<RowSource> rows;
  /// Right once they were read.
  std::shared_ptr<const std::atomic<int64_t>> count;
  /// The source was truncated before them.
  bool replaces_rows = false;
  LogPosition position;
};

/// Brings tables up to date from one reader's log: it copies those that need it, gives each its changes, and tells the
/// server what all of them have committed. It reads on while the caller writes.
class LogFeed {
 public:
  /// The context and the storage, which holds the reader's state file, outlive it.
  LogFeed(const PlanContext& context, LogReader reader, Storage& storage, bool is_continuous);
  ~LogFeed();

  /// Waits until no other process reads, and lets one that waits go first. If it gives true, the destinations may have
  /// moved on.
  Result<bool> Lock();
  /// Whether the log has grown since the last survey.
  Result<bool> HasNews();
  /// The batches that follow bring these tables to where the source is now.
  Status Survey(std::vector<FeedTable> tables);
  /// Nothing after the last. Unless it `is_limited`, a table gets all its changes in one.
  Result<std::optional<FeedBatch>> Next(bool is_limited);
  /// Tells whether the batch has committed. A table that fails does not hold up the others.
  Status Close(const FeedBatch& batch, const Status& outcome);

  [[nodiscard]] const Status& StatusOf(size_t table) const { return tables_[table].status; }
  [[nodiscard]] const std::vector<std::string>& KeysOf(size_t table) const { return tables_[table].selection.keys; }
  /// Whether the source vouches that no two rows have the same.
  [[nodiscard]] bool HasUniqueKeys(size_t table) const;

 private:
  struct Followed {
    FeedTable wanted;
    LogTable described;
    ChangeSelection selection;
    // The stored position, moved on over what had no change for it.
    LogPosition done;
    // Likewise, but after the batches that are ready too.
    LogPosition next;
    Status status;
    // The server has its changes from `done` on.
    bool is_in_log = false;
    // Since the survey.
    bool is_copied = false;
  };

  struct Round {
    // By table. Null for one that it does not read for.
    std::vector<std::unique_ptr<TableChanges>> changes;
    std::future<Result<uint64_t>> reached;
  };

  Status Follow(size_t index);
  Status Compare(Followed& table) const;
  Status Blame(Followed& table, const Status& outcome);
  [[nodiscard]] static bool FollowsLog(const Followed& table);
  [[nodiscard]] FeedBatch EmptyBatch(size_t index) const;
  void StartRound(bool is_limited);
  Status FinishRound();
  Status TakeChanges(size_t index, const TableChanges& changes);
  void AbandonRound();
  Status OpenCopy(size_t index);
  Status TakeCopy(size_t index, const TableCopy& copy, bool is_limited);
  Status Acknowledge(bool is_last);

  const PlanContext& context_;
  LogReader reader_;
  Storage& storage_;
  bool is_continuous_;
  std::unique_ptr<ChangeLog> log_;
  IdleSpans spans_;
  IdleSpans stored_spans_;
  int64_t acknowledged_micros_ = 0;
  std::vector<Followed> tables_;
  // The log's end at the survey, and how far it is read: a copy may be later.
  uint64_t end_ = 0;
  uint64_t goal_ = 0;
  std::deque<FeedBatch> ready_;
  std::optional<std::pair<size_t, TableCopy>> copy_;
  std::optional<Round> round_;
  // A round ends once it has this much. It is lowered when the caller waits.
  std::atomic<int64_t> enough_bytes_ = 0;
};

}  // namespace lakeload
