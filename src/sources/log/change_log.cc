#include "sources/log/change_log.h"

#include "base/text.h"

namespace lakeload {

Result<std::unique_ptr<ChangeLog>> OpenChangeLog(const PlanContext& context, const Connection& connection,
                                                 LogOptions options) {
  if (connection.type == "postgresql") return OpenPostgresqlLog(context, connection, options);
  if (connection.type != "mysql") {
    return Fail("CONNECTION_TYPE_NOT_SUPPORTED", "{} leads to {}. Only the logs of postgresql and mysql can be read.",
                QuoteName(connection.name), connection.type);
  }
  if (!options.slot.empty() || !options.publication.empty())
    return Fail("INVALID_OPTIONS", "Only PostgreSQL has slots and publications.");
  return OpenMysqlLog(context, connection, std::move(options));
}

}  // namespace lakeload
