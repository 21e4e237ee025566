#pragma once

#include <functional>
#include <memory>

#include "sources/database/mysql_session.h"
#include "sources/log/change_log.h"

namespace lakeload::binlog {

struct CopySource {
  std::function<Result<std::shared_ptr<MysqlSession>>()> connect;
  /// Where the log ends now.
  std::function<Result<uint64_t>()> end;
};

/// Takes the sessions' snapshots at a moment when no transaction is writing to the table.
Result<TableCopy> OpenCopy(const PlanContext& context, const CopySource& source, const LogTable& table,
                           size_t sessions);

}  // namespace lakeload::binlog
