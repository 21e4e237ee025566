#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "sources/log/mysql/cascades.h"
#include "sources/log/mysql/events.h"
#include "sources/log/mysql/row_image.h"
#include "sources/log/mysql/statements.h"
#include "sources/log/table_changes.h"

namespace lakeload::binlog {

struct ServerTraits {
  /// In the names of databases and tables.
  bool ignores_case = false;
  bool logs_cascades = false;
  std::function<Result<std::set<Cascade>>(const TableName&)> cascades_into;
};

/// Tells each table what the log's events mean for it.
class Dispatcher {
 public:
  /// The arguments outlive it.
  Dispatcher(std::span<TableChanges* const> tables, const ServerTraits& server, Charsets& charsets);

  /// `position` is where the event starts.
  Status Take(const Event& event, uint64_t position);

 private:
  // The columns are only read once they are needed.
  struct MappedTable {
    std::string body;
    TableName name;
    bool is_parsed = false;
    std::optional<std::vector<Column>> columns;
    std::vector<size_t> followers;
  };

  struct Follower {
    TableChanges* changes = nullptr;
    TableName name;
    // The one whose columns it was given last.
    std::shared_ptr<const MappedTable> layout;
    // The last transaction that it got rows of.
    uint64_t transaction = 0;
    std::optional<std::set<Cascade>> cascades;
  };

  [[nodiscard]] bool IsSame(std::string_view left, std::string_view right) const;
  [[nodiscard]] bool IsSame(const TableName& left, const TableName& right) const;
  [[nodiscard]] bool Wants(const Follower& follower) const { return follower.changes->Wants(transaction_); }
  void InvalidateAll(std::string_view why);
  Result<const std::set<Cascade>*> CascadesOf(Follower& follower) const;

  void TakeMap(std::string_view body);
  Status TakeRows(const Event& event);
  // Why the rows cannot be used, if so.
  Result<std::string_view> Prepare(MappedTable& table, EventType type, const RowsEvent& rows);
  Status GiveRows(Follower& follower, const std::shared_ptr<MappedTable>& table, EventType type, ByteCursor rows);
  Status CheckCascades(MappedTable& table, EventType type, const RowsEvent& rows);
  Result<bool> MayUpdate(MappedTable& table, EventType type, const RowsEvent& rows, const std::string& column);

  Status TakeQuery(const Event& event);
  [[nodiscard]] bool Reaches(const Effect& effect, const QueryEvent& query, const TableName& table) const;
  Status Apply(const Effect& effect, const QueryEvent& query, Follower& follower);

  const ServerTraits& server_;
  Charsets& charsets_;
  std::vector<Follower> followers_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<MappedTable>> maps_;
  uint64_t transaction_ = 0;
  int64_t commit_micros_ = 0;
  bool is_xa_ = false;
  RowImage before_;
  RowImage after_;
};

}  // namespace lakeload::binlog
