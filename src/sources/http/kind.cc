#include "base/text.h"
#include "sources/http/read_api.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

// A host could be one that only this machine reaches.
Status Prepare(const Resolver& resolver, Connection& connection) {
  for (const char* option : {"host", "port", "instance_url", "token_endpoint"}) {
    if (connection.options.contains(option)) TRY(resolver.RequireAdministrator("name the host of an API"));
  }
  return TRY(TRY(ApiTypeOf(connection))->settings(connection)).Check();
}

Result<std::vector<SourceTable>> FindTables(const PlanContext& context, const Connection& connection,
                                            const TableSelection& selection) {
  ApiOptions options;
  for (const auto& [name, value] : selection.options) TRY(options.Add(name, value));
  const std::vector<std::string> keys = TRY(options.Keys());
  options.Remove("primaryKeys");
  options.Remove("appends");
  std::vector<SourceTable> tables =
      TRY(TRY(ApiTypeOf(connection))->find_tables(context, connection, selection, options));
  for (SourceTable& table : tables) {
    if (!keys.empty()) table.keys = keys;
  }
  return tables;
}

// An API tells what is new only by giving it, so it counts as changed once in each interval.
Result<SourceMarks> MarkInterval(const PlanContext& context, const Input& input, const SourceMarks& /*known*/) {
  const int64_t interval = TRY(TRY(ReadApiCall::Bind(context, input.source, input.relation)).PollMicros());
  return SourceMarks{Format("interval {}", context.env.clock.NowMicros() / std::max<int64_t>(interval, 1))};
}

}  // namespace

const SourceKind& HttpKind() {
  static const SourceKind kKind{
      .functions = {"read_api"},
      .scan = ScanApi,
      .open_stream = OpenApiStream,
      .mark_contents = MarkInterval,
      .connection_types = {
          {"http", "host",
           "port base_path bearer_token api_key api_key_header api_key_parameter user password client_id "
           "client_secret refresh_token oauth_scope token_endpoint oauth_credential_exchange_method private_key "
           "private_key_id jwt_issuer jwt_subject jwt_audience",
           "host port base_path api_key_header api_key_parameter oauth_scope", Prepare, FindTables},
          {"salesforce", "instance_url",
           "client_id client_secret refresh_token user private_key bearer_token is_sandbox token_endpoint api_version",
           "instance_url user is_sandbox api_version", Prepare, FindTables},
          {"workday_raas", "host", "port user password client_id client_secret refresh_token token_endpoint",
           "host port user", Prepare, FindTables},
          {"ga4_raw_data", "",
           "service_account_json client_id client_secret refresh_token bearer_token project host port token_endpoint",
           "project host port", Prepare, FindTables}}};
  return kKind;
}

}  // namespace lakeload
