#pragma once

#include <map>

#include "sources/database/mysql_session.h"
#include "sources/database/remote_database.h"

namespace lakeload {

/// The database and the table that a name stands for, as the server spells them.
Result<std::vector<std::string>> FindMysqlTable(MysqlSession& session, std::span<const std::string> name);
/// For such a name, the condition that finds it in information_schema.
std::string IsMysqlTable(std::span<const std::string> name);
/// Of such a name. `declared` gets each column's type as the server spells it. It does not open the table, and
/// so never waits behind an ALTER TABLE that is itself waiting for one of our snapshots.
Result<RemoteTable> DescribeMysqlTable(MysqlSession& session, std::span<const std::string> name,
                                       std::map<std::string, std::string>* declared = nullptr);
/// It sees the state that the database has now.
Result<std::shared_ptr<RemoteDatabase>> OpenMysql(const std::shared_ptr<MysqlSession>& session, const TimeZone& zone);

}  // namespace lakeload
