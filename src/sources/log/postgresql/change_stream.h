#pragma once

#include <functional>
#include <map>

#include "sources/database/postgresql_session.h"
#include "sources/log/change_log.h"
#include "sources/log/postgresql/pgoutput.h"
#include "sources/log/postgresql/values.h"

namespace lakeload {

/// The changes that a slot gives after START_REPLICATION. It lasts from one read to the next, as a new start makes the
/// server decode much of its log again.
class PgChangeStream {
 public:
  /// What needs another session.
  struct Server {
    /// With the type that read_database gives it.
    std::function<Result<RemoteColumn>(const PgRelation::Column&)> describe;
    /// Makes the server write out all of its log.
    std::function<Status()> flush;
  };

  PgChangeStream(std::shared_ptr<PostgresqlSession> session, uint64_t start, Server server)
      : session_(std::move(session)), server_(std::move(server)), consumed_(start), reached_(start) {}

  /// Whether it still has each transaction from there on to give.
  [[nodiscard]] bool CanReadFrom(uint64_t position) const { return position >= consumed_; }
  /// As in ChangeLog. After an error, the stream is of no more use.
  Result<uint64_t> Read(const LogRead& read);
  Status Acknowledge(uint64_t position);

 private:
  struct Relation {
    PgRelation sent;
    // Of the present read, once it has met a change of the relation.
    std::optional<std::vector<TableChanges*>> tables;
    Schema columns;
    std::vector<std::string> logged;
    // By their slots, for the old row and for the new.
    std::vector<std::pair<size_t, PgCellMaker>> before;
    std::vector<std::pair<size_t, PgCellMaker>> after;
  };

  Status Receive();
  Status ReadTransaction(const LogRead& read);
  Result<Relation*> RelationOf(uint32_t id, const LogRead& read);
  Status Apply(uint32_t id, const LogRead& read);

  std::shared_ptr<PostgresqlSession> session_;
  Server server_;
  PgMessage message_;
  std::map<uint32_t, Relation> relations_;
  // For each table of the present read, the relation whose columns it was last told.
  std::map<const TableChanges*, uint32_t> told_;
  // The relation that the last message has described, if it did.
  std::optional<uint32_t> described_;
  // No transaction from here on has been given.
  uint64_t consumed_;
  // Each transaction before this has been given.
  uint64_t reached_;
  // Of the transaction that has begun, which may be the next read's.
  std::optional<uint64_t> begun_;
  int64_t commit_micros_ = 0;
  uint64_t acknowledged_ = 0;
};

}  // namespace lakeload
