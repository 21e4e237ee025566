#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/binder.h"
#include "sources/database/remote_database.h"
#include "sources/log/position.h"

namespace lakeload {

class TableChanges;

/// The server, or one table of it, is not set up so that the log can be followed.
inline constexpr ErrorClass kLogNotReady{"SOURCE_NOT_READY_FOR_CHANGE_CAPTURE"};
/// Changes that a table lacks are gone from the server.
inline constexpr ErrorClass kLogHasGap{"SOURCE_LOG_HAS_GAP"};

/// A table whose changes are in a database's log.
struct LogTable {
  /// Its schema and its own name, as the server spells them.
  std::vector<std::string> name;
  RemoteTable remote;
  /// What tells its rows apart. Empty if nothing does.
  std::vector<std::string> keys;
  /// The columns that the log gives of a row that is deleted.
  std::vector<std::string> logged_columns;
  TableShape shape;
  /// The columns that were added with a value for the rows that were there.
  std::vector<std::string> filled_columns;
  std::vector<std::string> empty_partitions;
  /// Generated columns that the log lacks, and so `remote` too.
  std::vector<std::string> missing_columns;
};

/// A table as it was at one position of the log.
struct TableCopy {
  uint64_t position = 0;
  /// By the server's clock.
  int64_t micros = 0;
  int64_t estimated_rows = 0;
  /// All see the same rows, and keep the table's definition from changing.
  std::vector<std::shared_ptr<RemoteDatabase>> sessions;
  /// If the database knows better than to go by the key: for each session, the condition for its share of the rows.
  std::vector<std::string> shares;
};

struct LogRead {
  uint64_t from = 0;
  uint64_t until = 0;
  std::vector<TableChanges*> tables;
  /// Asked between transactions.
  std::function<bool()> is_enough;
};

struct LogOptions {
  /// Of letters, digits and `_`. It names what the reader keeps on the server, and its lock.
  std::string reader;
  /// PostgreSQL's, if the user has made them.
  std::string slot;
  std::string publication;
};

/// A database's log of changes. A position is a number that rises, and that lies between two transactions. Read may
/// run on another thread, but beside no other call than CurrentValue.
class ChangeLog {
 public:
  virtual ~ChangeLog() = default;

  /// Waits until no other process reads under this reader's name, and keeps them out.
  virtual Status Lock() = 0;
  /// Whether another process is waiting for the lock.
  virtual Result<bool> IsAwaited() = 0;

  /// With `is_exact`, it follows each transaction that has committed, even one that did not wait for the disk.
  virtual Result<uint64_t> End(bool is_exact) = 0;
  /// Changes nothing on the server.
  virtual Result<LogTable> Describe(std::span<const std::string> name) = 0;
  /// The same, once the server logs the table's changes for this reader.
  virtual Result<LogTable> Follow(std::span<const std::string> name) { return Describe(name); }
  /// Lets go of each table for which Follow has not succeeded since the last End.
  virtual Status UnfollowOthers() { return {}; }
  /// Tells this log from any other that has the same positions. Empty if the changes from there on are gone.
  virtual Result<std::string> OriginAt(uint64_t position) = 0;

  /// At or after the last End, and all that was read. It has at least one session.
  virtual Result<TableCopy> OpenCopy(const LogTable& table, size_t sessions) = 0;
  /// Gives the tables their changes, in whole transactions, and returns how far it has come. It never goes back.
  virtual Result<uint64_t> Read(const LogRead& read) = 0;
  /// The server may forget all before this position. With `waits`, it has heard of that on return.
  virtual Status Acknowledge(uint64_t /*position*/, bool /*waits*/) { return {}; }
  /// As a cell of ChangeBlocks, what a column holds now in the row with these cells as its keys.
  virtual Result<std::optional<std::string>> CurrentValue(const LogTable& /*table*/, const Field& /*column*/,
                                                          const Schema& /*keys*/,
                                                          std::span<const std::string_view> /*cells*/) {
    return std::nullopt;
  }
  /// Removes what the reader keeps on the server.
  virtual Status Remove() { return {}; }
};

/// Both fail, and say what to change, unless the server's settings allow it. The context outlives the log.
Result<std::unique_ptr<ChangeLog>> OpenChangeLog(const PlanContext& context, const Connection& connection,
                                                 LogOptions options);
Result<std::unique_ptr<ChangeLog>> OpenPostgresqlLog(const PlanContext& context, const Connection& connection,
                                                     const LogOptions& options);
Result<std::unique_ptr<ChangeLog>> OpenMysqlLog(const PlanContext& context, const Connection& connection,
                                                LogOptions options);

}  // namespace lakeload
