#pragma once

#include "sources/database/mysql_session.h"
#include "sources/database/remote_database.h"

namespace lakeload {

/// The database and the table that a name stands for, as the server spells them.
Result<std::vector<std::string>> FindMysqlTable(MysqlSession& session, std::span<const std::string> name);
/// Of such a name.
Result<RemoteTable> DescribeMysqlTable(MysqlSession& session, std::span<const std::string> name);
/// It sees the state that the database has now.
Result<std::shared_ptr<RemoteDatabase>> OpenMysql(std::shared_ptr<MysqlSession> session, const TimeZone& zone);

}  // namespace lakeload
