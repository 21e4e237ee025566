#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "cloud/aws_service.h"

namespace lakeload {

struct Connection;
struct Expr;
struct PlanContext;
class Resolver;
class SqlSource;

/// The options of a connection, with spaces between them.
inline constexpr std::string_view kKinesisLoginOptions =
    "region endpoint awsaccesskey awssecretkey awssessiontoken rolearn roleexternalid rolesessionname stsendpoint";

struct KinesisCall {
  AwsLogin login;
  std::set<std::string> streams;
  bool starts_at_latest = false;
  /// Otherwise the earliest time of arrival, or 0 for all that there is.
  int64_t start_millis = 0;
  bool fails_on_data_loss = true;
  int64_t records_per_fetch = 10'000;
  /// A shard allows five reads a second.
  int64_t fetch_period_micros = 200'000;
  /// For how long one batch is fetched.
  int64_t fetch_micros = 10'000'000;
};

/// Checks the options, and that only an administrator uses this machine's identity or names a server.
Status PrepareKinesisConnection(const Resolver& resolver, Connection& connection);

/// Does not contact the service.
Result<KinesisCall> BindKinesisCall(const PlanContext& context, const SqlSource& source, const Expr& syntax,
                                    bool streams);

}  // namespace lakeload
