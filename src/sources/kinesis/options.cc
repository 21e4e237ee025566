#include "sources/kinesis/options.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/options.h"
#include "plan/functions/json_tree.h"
#include "plan/reader_call.h"
#include "sources/short_duration.h"
#include "types/text/datetime_pattern.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";

// From maxFetchRate on, they tune Databricks' prefetching, and change nothing here.
constexpr std::string_view kOptionNames =
    "connection serviceCredential streamName initialPosition failOnDataLoss maxRecordsPerFetch minFetchPeriod "
    "maxFetchDuration consumerMode region endpoint awsAccessKey awsSecretKey awsSessionToken roleArn roleExternalId "
    "roleSessionName stsEndpoint maxFetchRate fetchBufferSize shardsPerTask shardFetchInterval "
    "coalesceThresholdBlockSize coalesceBinSize";

// In the order of kKinesisLoginOptions.
constexpr std::array kLoginFields = {
    &AwsLogin::region,           &AwsLogin::endpoint,          &AwsLogin::access_key,
    &AwsLogin::secret_key,       &AwsLogin::session_token,     &AwsLogin::role_arn,
    &AwsLogin::role_external_id, &AwsLogin::role_session_name, &AwsLogin::sts_endpoint};

AwsLogin LoginOf(const Connection& connection) {
  AwsLogin login;
  const auto* field = kLoginFields.begin();
  for (const std::string_view key : Split(kKinesisLoginOptions, ' ')) {
    if (const auto found = connection.options.find(std::string(key)); found != connection.options.end())
      login.*(*field) = Trim(found->second);
    ++field;
  }
  return login;
}

Status CheckKnown(std::string_view name) {
  std::vector<std::string> known;
  for (const std::string_view option : Split(kOptionNames, ' ')) {
    if (EqualsIgnoreCase(known.emplace_back(option), name)) return {};
  }
  return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "{} is no option of read_kinesis.{}", Quoted(name),
              Suggestion(name, known));
}

Status SetStreams(std::string_view list, KinesisCall& call) {
  const auto is_legal = [](char c) { return IsAsciiLetter(c) || IsDigit(c) || c == '.' || c == '_' || c == '-'; };
  for (const std::string& name : TRY(ParseNames(list).or_else([](const Error&) -> Result<std::vector<std::string>> {
         return Fail(kInvalid, "streamName takes the names of streams, with commas between.");
       }))) {
    if (!std::ranges::all_of(name, is_legal)) return Fail(kInvalid, "{} cannot be the name of a stream.", Quoted(name));
    call.streams.insert(name);
  }
  return {};
}

std::optional<int64_t> StartMicros(const JsonNode& position, const TimeZone& zone) {
  std::string text;
  std::optional<std::string> format;
  for (const JsonNode& member : position.children) {
    if (member.key != "at_timestamp" && member.key != "format") return std::nullopt;
    (member.key == "format" ? format.emplace() : text) = member.text;
  }
  std::optional<DatetimeText> time = format ? std::nullopt : ParseSqlTimestamp(text);
  // Databricks reads it with Java's older parser, whose ZZZ also takes a zone's name.
  const std::string given = format.value_or("MM/dd/yyyy HH:mm:ss ZZZ");
  for (const std::string& spelling : {given, ReplaceAll(given, "ZZZ", "z")}) {
    const Result<DatetimePattern> pattern = DatetimePattern::Compile(spelling);
    if (pattern && !time) time = pattern->Parse(text);
  }
  const Parsed<int64_t> micros = time ? time->To(TypeKind::kTimestamp, zone) : std::unexpected(Misfit::kMalformed);
  return micros ? std::optional(*micros) : std::nullopt;
}

Status SetStart(std::string_view text, const TimeZone& zone, KinesisCall& call) {
  const std::string word = ToLower(Trim(text));
  call.starts_at_latest = word == "latest";
  if (call.starts_at_latest || word == "trim_horizon" || word == "earliest") return {};
  if (const std::optional<int64_t> micros = StartMicros(JsonNode::Parse(text).value_or(JsonNode()), zone)) {
    call.start_millis = std::max<int64_t>(*micros / 1000, 0);
    return {};
  }
  return Fail(kInvalid,
              R"(initialPosition is latest, trim_horizon, earliest or {{"at_timestamp": "2026-10-24 08:00:00"}}.)");
}

Status SetOption(const PlanContext& context, const std::string& name, const std::string& value, KinesisCall& call) {
  const std::string key = ToLower(name);
  if (key == "streamname") return SetStreams(value, call);
  if (key == "initialposition") return SetStart(value, context.session.zone, call);
  if (key == "failondataloss") call.fails_on_data_loss = TRY(ParseFlag(name, value));
  if (key == "minfetchperiod") call.fetch_period_micros = TRY(ParseShortDuration(value));
  if (key == "maxfetchduration") call.fetch_micros = TRY(ParseShortDuration(value));
  if (key == "maxrecordsperfetch") {
    call.records_per_fetch = ParseCount(value).value_or(0);
    if (call.records_per_fetch < 1 || call.records_per_fetch > KinesisCall().records_per_fetch)
      return Fail(kInvalid, "maxRecordsPerFetch is a number from 1 to 10000.");
  }
  if (key == "consumermode" && !EqualsIgnoreCase(value, "polling"))
    return Fail(kInvalid, "Lakeload has no enhanced fan-out. Leave consumerMode out, and it polls the same records.");
  return {};
}

// `given` has the options of the call that a connection could have too.
Result<AwsLogin> PermittedLogin(const Resolver& resolver, const std::optional<std::string>& name, Connection given) {
  if (!name) {
    TRY(PrepareKinesisConnection(resolver, given));
    return LoginOf(given);
  }
  const Connection connection = TRY(resolver.ResolveConnection(*name));
  if (connection.type != "kinesis")
    return Fail(kInvalid, "The connection {} is of the type {}, not kinesis.", QuoteName(*name), connection.type);
  if (!given.options.empty())
    return Fail(kInvalid, "{} is for the connection to say. Leave it out.", given.options.begin()->first);
  return LoginOf(connection);
}

}  // namespace

Status PrepareKinesisConnection(const Resolver& resolver, Connection& connection) {
  const AwsLogin login = LoginOf(connection);
  if (login.access_key.empty() != login.secret_key.empty())
    return Fail(kInvalid, "Give both awsAccessKey and awsSecretKey, or neither.");
  if (!login.region.empty() && !IsAwsRegion(login.region)) return Fail(kInvalid, "The region must be like eu-west-1.");
  // They go into HTTP headers.
  if (std::ranges::any_of(kLoginFields,
                          [&](auto field) { return (login.*field).find_first_of("\r\n") != std::string::npos; }))
    return Fail(kInvalid, "Each key, role and endpoint must be on one line.");
  if (!login.access_key.empty() && login.endpoint.empty() && login.sts_endpoint.empty()) return {};
  return resolver.RequireAdministrator("name an endpoint for Kinesis, or reach it without keys; use a connection");
}

Result<KinesisCall> BindKinesisCall(const PlanContext& context, const SqlSource& source, const Expr& syntax,
                                    bool streams) {
  constexpr ReaderSignature kSignature{"read_kinesis(option => value, ...)", /*has_subject=*/false};
  const ReaderArguments arguments = TRY(kSignature.Bind(context, source, syntax));
  KinesisCall call{.starts_at_latest = streams};
  std::set<std::string> seen;
  std::optional<std::string> connection;
  Connection given;
  for (const auto& [name, value] : arguments.options) {
    TRY(source.At(name.span, CheckKnown(name.text)));
    const std::string key = EqualsIgnoreCase(name.text, "serviceCredential") ? "connection" : ToLower(name.text);
    if (!seen.insert(key).second) return source.FailAt(name.span, kInvalid, "The option {} is given twice.", name.text);
    if (key == "connection") connection = value.text;
    if (std::ranges::contains(Split(kKinesisLoginOptions, ' '), key)) given.options[key] = value.text;
    TRY(source.At(value.span, SetOption(context, name.text, value.text, call)));
  }
  if (call.streams.empty()) return source.FailAt(syntax.span, kInvalid, "Name the stream in the option streamName.");
  if (call.starts_at_latest && !streams)
    return source.FailAt(syntax.span, kInvalid, "Only a STREAM can have the initialPosition latest.");
  call.login = TRY(source.At(syntax.span, PermittedLogin(context.resolver, connection, std::move(given))));
  return call;
}

}  // namespace lakeload
