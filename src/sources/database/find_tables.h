#pragma once

#include "plan/binder.h"
#include "sources/connector.h"

namespace lakeload {

/// For an ingestion pipeline. With a cursor column, tables are read by queries. Without, those of PostgreSQL and MySQL
/// come from the log, and others are compared whole.
Result<std::vector<SourceTable>> FindDatabaseTables(const PlanContext& context, const Connection& connection,
                                                    const TableSelection& selection);

}  // namespace lakeload
