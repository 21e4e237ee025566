#pragma once

#include "sources/database/postgresql_session.h"
#include "sources/log/change_log.h"

namespace lakeload {

/// What PostgreSQL's catalog says of a table. It fails for one that cannot be published without harm to its writers.
/// The shape's id is the table's oid. The log has stored generated columns only where the publication says so.
Result<LogTable> DescribePostgresqlTable(PostgresqlSession& session, std::span<const std::string> name,
                                         bool logs_generated);

/// From a shape's id, which starts with it.
uint32_t OidOf(const LogTable& table);

struct PgTableSize {
  int64_t estimated_rows = 0;
  int64_t pages = 0;
};
/// With its partitions.
Result<PgTableSize> SizeOf(PostgresqlSession& session, const LogTable& table);

}  // namespace lakeload
