#pragma once

#include "sources/database/postgresql_session.h"
#include "sources/database/remote_database.h"

namespace lakeload {

/// For a connection of the type postgresql.
DriverSettings PostgresqlSettings(const Connection& connection);
Result<std::shared_ptr<RemoteDatabase>> OpenPostgresql(const DriverSettings& settings, const TimeZone& zone,
                                                       const Monitor& monitor);

/// In PostgreSQL's SQL, the table or view of this name as a regclass, or NULL.
std::string PostgresqlTableNamed(std::span<const std::string> name);
Failure NoPostgresqlTable(std::span<const std::string> name);
/// `attributes` is a query that gives each column's number, name, type id and type modifier.
Result<std::vector<RemoteColumn>> PostgresqlColumns(PostgresqlSession& session, const std::string& attributes);

}  // namespace lakeload
