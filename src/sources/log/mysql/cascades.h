#pragma once

#include <set>

#include "sources/database/mysql_session.h"
#include "sources/log/mysql/table_map.h"

namespace lakeload::binlog {

/// A change that reaches another table's rows through foreign keys.
struct Cascade {
  TableName table;
  /// The one that is updated. Empty for the deletion of a row.
  std::string column;

  auto operator<=>(const Cascade&) const = default;
};

/// All that reach this table, over any number of others.
Result<std::set<Cascade>> CascadesInto(MysqlSession& session, const TableName& table);

}  // namespace lakeload::binlog
