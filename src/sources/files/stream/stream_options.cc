#include "sources/files/stream/stream_options.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "plan/reader_call.h"
#include "sources/files/planning/source_schema.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kPrefix = "cloudFiles.";
constexpr std::string_view kInvalid = "INVALID_OPTIONS.INVALID_VALUE";
constexpr std::string_view kWrongArguments = "WRONG_NUM_ARGS.WITHOUT_SUGGESTION";

// An option as the user gave it.
struct Setting {
  const PlanContext& context;
  std::string_view name;
  const std::string& value;

  [[nodiscard]] Failure Invalid(std::string_view expected) const {
    return Fail(kInvalid, "The option {} is {}, but it must be {}.", name, Quoted(value), expected);
  }

  Status Flag(bool& target) const {
    target = TRY(ParseFlag(name, value));
    return {};
  }

  Status Path(std::optional<std::string>& target) const {
    target = TRY(context.resolver.ResolvePath(value, Use::kWrite)).path;
    return {};
  }

  // It may be a secret, so no error shows it.
  Status Text(std::string& target) const {
    TRY(context.resolver.RequireAdministrator("name a queue or its credentials; use useManagedFileEvents"));
    if (value.empty()) return Fail(kInvalid, "The option {} is empty.", name);
    target = value;
    return {};
  }

  Status Rewrites(std::map<std::string, std::string>& target) const {
    const auto json = nlohmann::json::parse(value, nullptr, /*allow_exceptions=*/false);
    if (!json.is_object() || !std::ranges::all_of(json, &nlohmann::json::is_string))
      return Invalid(R"(JSON such as {"bucket/folder": "/mnt/folder"})");
    for (const auto& [prefix, folder] : json.items())
      target[prefix.substr(0, prefix.find_last_not_of('/') + 1)] =
          TRY(context.resolver.ResolvePath(folder.get<std::string>())).path;
    return {};
  }

  template <typename Target>
  Status Number(Target& target, std::optional<int64_t> number, int64_t least, std::string_view expected) const {
    const int64_t given = number.value_or(INT64_MIN);
    if (given < least) return Invalid(expected);
    target = given;
    return {};
  }

  template <typename Target>
  Status Duration(Target& target, int64_t least, std::string_view expected) const {
    return Number(target, ParseDuration(value), least, expected);
  }

  // `choices` name the enumerators in order.
  template <typename Enum>
  Status Choose(Enum& target, std::string_view choices) const {
    const std::vector<std::string_view> names = Split(choices, ' ');
    const auto found =
        std::ranges::find_if(names, [&](std::string_view each) { return EqualsIgnoreCase(each, value); });
    if (found == names.end()) return Invalid("one of " + ReplaceAll(choices, " ", ", "));
    target = static_cast<Enum>(found - names.begin());
    return {};
  }
};

struct Option {
  std::string_view name;
  /// Null for a tuning hint, which cannot change the result.
  Status (*apply)(FileStreamOptions&, const Setting&) = nullptr;
};

// clang-format off
#define APPLY(...) [](FileStreamOptions& o, const Setting& s) { return s.__VA_ARGS__; }
constexpr auto kOptions = std::to_array<Option>({
    {"schemaLocation", APPLY(Path(o.schema_location))},
    {"schemaEvolutionMode",
     APPLY(Choose(o.evolution, "none rescue addNewColumns addNewColumnsWithTypeWidening failOnNewColumns"))},
    {"stopOnSchemaChange", APPLY(Flag(o.stops_on_schema_change))},
    {"includeExistingFiles", APPLY(Flag(o.includes_existing))},
    {"allowOverwrites", APPLY(Flag(o.allows_overwrites))},
    {"onChange", APPLY(Choose(o.on_change, "skip append replace"))},
    {"existingHistory", APPLY(Choose(o.others_loads, "reload refuse adopt"))},
    {"maxFilesPerTrigger", APPLY(Number(o.most_files, ParseCount(s.value), 1, "a whole number above 0"))},
    {"maxBytesPerTrigger", APPLY(Number(o.most_bytes, ParseBytes(s.value), 1, "a size such as '10g'"))},
    {"maxFileAge", APPLY(Duration(o.most_age_micros, 14 * kMicrosPerDay, "'14 days' or more"))},
    {"cleanSource", APPLY(Choose(o.clean, "OFF DELETE MOVE"))},
    {"cleanSource.retentionDuration", APPLY(Duration(o.retention_micros, 0, "a time such as '30 days'"))},
    {"cleanSource.moveDestination", APPLY(Path(o.move_destination))},
    {"useNotifications", APPLY(Flag(o.is_notified))},
    {"useManagedFileEvents", APPLY(Flag(o.has_managed_events))},
    {"tearDownNotifications", APPLY(Choose(o.tear_down, "none stream source"))},
    {"useIncrementalListing"},
    {"fetchParallelism"},
    {"validateOptions"},
    // From here on, those that managed file events exclude.
    {"backfillInterval", APPLY(Duration(o.backfill_micros, 1, "a time such as '1 day'"))},
    {"queueUrl", APPLY(Text(o.queue.queue_url))},
    {"queueName", APPLY(Text(o.queue.queue_name))},
    {"subscription", APPLY(Text(o.queue.subscription))},
    {"pathRewrites", APPLY(Rewrites(o.queue.path_rewrites))},
    {"region", APPLY(Text(o.queue.region))},
    {"awsAccessKey", APPLY(Text(o.queue.aws_access_key))},
    {"awsSecretKey", APPLY(Text(o.queue.aws_secret_key))},
    {"roleArn", APPLY(Text(o.queue.role_arn))},
    {"roleExternalId", APPLY(Text(o.queue.role_external_id))},
    {"roleSessionName", APPLY(Text(o.queue.role_session_name))},
    {"stsEndpoint", APPLY(Text(o.queue.sts_endpoint))},
    {"connectionString", APPLY(Text(o.queue.connection_string))},
    {"tenantId", APPLY(Text(o.queue.tenant_id))},
    {"clientId", APPLY(Text(o.queue.client_id))},
    {"clientSecret", APPLY(Text(o.queue.client_secret))},
    {"projectId", APPLY(Text(o.queue.project_id))},
    {"client", APPLY(Text(o.queue.client_id))},
    {"clientEmail", APPLY(Text(o.queue.client_email))},
    {"privateKey", APPLY(Text(o.queue.private_key))},
    {"privateKeyId", APPLY(Text(o.queue.private_key_id))},
});
#undef APPLY
// clang-format on

const SqlOption* FindOption(std::span<const SqlOption> options, std::string_view name) {
  const auto found =
      std::ranges::find_if(options, [&](const SqlOption& option) { return EqualsIgnoreCase(option.key.text, name); });
  return found == options.end() ? nullptr : &*found;
}

Status CheckReaderOption(const SqlOption& option, bool has_prefix) {
  std::vector<std::string> names = {"format"};
  for (const OptionReference& known : ListReadOptions()) names.emplace_back(known.name);
  const std::string& name = option.key.text;
  if (std::ranges::any_of(names, [&](const std::string& known) { return EqualsIgnoreCase(known, name); })) return {};
  const std::string stem = ToLower(name.substr(0, name.find('.')));
  if (std::ranges::contains(
          Split("resourcetag resourcegroup subscriptionid restrictnotificationsetuptosameawsaccountid", ' '), stem)) {
    return Fail("UNSUPPORTED_FEATURE.NOTIFICATION_SETUP",
                "{} is not supported. Leave it out. Lakeload sets up a queue only on S3, and without tags; name any "
                "other with queueUrl, queueName or subscription.",
                Quoted(name));
  }
  for (const Option& known : kOptions) names.emplace_back(known.name);
  return Fail(has_prefix ? "CF_UNKNOWN_OPTION_KEYS_ERROR" : "INVALID_OPTIONS.UNKNOWN_OPTION",
              "{} is no option that a stream of files has here.{}", Quoted(name), Suggestion(name, names));
}

Status UseManagedEvents(const SqlSource& source, std::span<const SqlOption> given, FileStreamOptions& stream) {
  const SqlOption* excluded = stream.is_notified ? FindOption(given, "useNotifications") : nullptr;
  for (const Option& own : std::span(std::ranges::find(kOptions, "backfillInterval", &Option::name), kOptions.end())) {
    if (excluded == nullptr) excluded = FindOption(given, own.name);
  }
  if (excluded != nullptr) {
    return source.FailAt(excluded->key.span, "CF_INVALID_MANAGED_FILE_EVENTS_OPTION_KEYS",
                         "With useManagedFileEvents, the external location gives the queue and its keys. Leave out {}.",
                         excluded->key.text);
  }
  stream.is_notified = true;
  return {};
}

Result<StringLiteral> ConstantText(const Binder& binder, const SqlSource& source, const Expr& expr) {
  const Value value = TRY(binder.BindConstant(expr, TypeKind::kString));
  if (value.is_null()) return source.FailAt(expr.span, kWrongArguments, "cloud_files takes no NULL.");
  return StringLiteral{value.text(), expr.span};
}

Result<ReadFilesCall> BindCloudFiles(const PlanContext& context, const SqlSource& source, const Expr& call) {
  const std::vector<Expr>& args = call.children;
  const bool has_map =
      args.size() == 3 && args[2].kind == ExprKind::kCall && args[2].name == "map" && args[2].children.size() % 2 == 0;
  if (args.size() != 2 && !has_map) {
    return source.FailAt(call.span, kWrongArguments,
                         "Write cloud_files('path', 'format'[, map('option', 'value', ...)]).");
  }
  const Binder binder(context, source);
  ReadFilesCall read{TRY(ConstantText(binder, source, args[0]))};
  read.options.push_back({{"format", args[1].span}, TRY(ConstantText(binder, source, args[1]))});
  for (size_t i = 0; has_map && i < args[2].children.size(); i += 2) {
    read.options.push_back({TRY(ConstantText(binder, source, args[2].children[i])),
                            TRY(ConstantText(binder, source, args[2].children[i + 1]))});
  }
  return read;
}

}  // namespace

Result<FileStreamOptions> TakeStreamOptions(const PlanContext& context, const SqlSource& source,
                                            std::vector<SqlOption>& options, FileStreamOptions stream) {
  std::vector<SqlOption> all;
  for (SqlOption& option : std::exchange(options, {})) {
    std::string& name = option.key.text;
    const bool has_prefix = EqualsIgnoreCase(std::string_view(name).substr(0, kPrefix.size()), kPrefix);
    if (has_prefix) name.erase(0, kPrefix.size());
    if (const SqlOption* earlier = FindOption(all, name)) {
      if (EqualsIgnoreCase(earlier->value.text, option.value.text)) continue;
      return source.FailAt(option.key.span, kInvalid, "The option {} is given twice, with two values.", name);
    }
    all.push_back(option);
    const auto* own =
        std::ranges::find_if(kOptions, [&](const Option& known) { return EqualsIgnoreCase(known.name, name); });
    if (own == kOptions.end()) {
      TRY(source.At(option.key.span, CheckReaderOption(option, has_prefix)));
      options.push_back(std::move(option));
    } else if (own->apply != nullptr) {
      TRY(source.At(option.value.span, own->apply(stream, {context, own->name, option.value.text})));
    }
  }
  if (stream.clean == CleanMode::kMove && !stream.move_destination)
    return Fail(kInvalid, "cleanSource MOVE needs the option cleanSource.moveDestination.");
  if (stream.allows_overwrites && stream.on_change == OnChange::kReplace)
    return Fail(kInvalid,
                "allowOverwrites keeps a changed file's earlier rows, and onChange 'replace' does not. Give one.");
  if (stream.has_managed_events) TRY(UseManagedEvents(source, all, stream));
  if (stream.queue.CountNames() > 1) return Fail(kInvalid, "Give only one of queueUrl, queueName and subscription.");
  if (stream.queue.aws_access_key.empty() != stream.queue.aws_secret_key.empty())
    return Fail(kInvalid, "Give both awsAccessKey and awsSecretKey, or neither.");
  if (stream.queue.CountNames() > 0 && FindOption(all, "useNotifications") == nullptr) stream.is_notified = true;
  if (stream.tear_down != TearDown::kNone && stream.is_notified && stream.queue.CountNames() == 0 &&
      !stream.has_managed_events)
    return Fail(kInvalid, "useNotifications would set up again what tearDownNotifications removes. Give one.");
  if (FindOption(all, "schema") == nullptr) return stream;
  const SqlOption* mode = FindOption(all, "schemaEvolutionMode");
  if (mode == nullptr) {
    stream.evolution = EvolutionMode::kNone;
  } else if (stream.evolution == EvolutionMode::kAddNewColumns || stream.evolution == EvolutionMode::kWidenTypes) {
    return source.FailAt(mode->value.span, "CF_ADD_NEW_NOT_SUPPORTED",
                         "A given schema cannot evolve. Give its columns as schemaHints instead.");
  }
  return stream;
}

Result<FileStreamCall> BindFileStream(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  FileStreamCall call{.is_auto_loader = CallOf(relation).name == "cloud_files"};
  call.read = TRY((call.is_auto_loader ? BindCloudFiles : BindReadFilesCall)(context, source, CallOf(relation)));
  call.stream = TRY(TakeStreamOptions(context, source, call.read.options));
  return call;
}

Result<ReadOptions> BindStreamReadOptions(const PlanContext& context, const SqlSource& source,
                                          const FileStreamCall& call, FileFormat format) {
  const SourceSpan span = call.read.path.span;
  std::vector<SqlOption> settings = call.read.options;
  TRY(TakeFormat(source, settings));
  const bool states_inference =
      FindOption(settings, "inferColumnTypes") != nullptr || FindOption(settings, "inferSchema") != nullptr;
  // As on Databricks, this is no format option: it also holds for folders, whatever the format.
  const SqlOption* stated = FindOption(settings, "inferColumnTypes");
  const bool infers = stated != nullptr
                          ? TRY(source.At(stated->value.span, ParseFlag(stated->key.text, stated->value.text)))
                          : !call.is_auto_loader;
  const bool is_final = stated != nullptr || !states_inference;
  std::erase_if(settings,
                [](const SqlOption& option) { return EqualsIgnoreCase(option.key.text, "inferColumnTypes"); });
  ReadOptions options = TRY(BindReadOptions(
      context, source, span, {.format = format, .listing = {.strict_glob = !call.is_auto_loader}}, settings));
  if (is_final) options.infer_types = infers;
  const EvolutionMode mode = call.stream.evolution;
  const bool is_inferred = !options.schema.given && format != FileFormat::kText && format != FileFormat::kBinaryFile;
  const bool rescues = mode == EvolutionMode::kRescue || (is_inferred && mode != EvolutionMode::kNone);
  if (rescues && !options.faults.rescued_column) options.faults.rescued_column = kRescuedData;
  options.csv.assumes_header = is_inferred;
  options.faults.rejects_by_default = true;
  options.json.prefers_decimal |= mode == EvolutionMode::kWidenTypes;
  options.merge_schema = true;
  return options;
}

}  // namespace lakeload
