#include <algorithm>
#include <array>

#include <re2/re2.h>
#include "base/text.h"
#include "commands/commands.h"
#include "formats/options.h"
#include "plan/session_objects.h"
#include "sql/secret_text.h"

namespace lakeload {
namespace {

struct Setting {
  std::string_view key;
  std::string_view initial;
  // Null for a hint that cannot change a result.
  Status (*apply)(const CommandContext&, const std::string& value) = nullptr;
};

constexpr auto kAnsiKey = "spark.sql.ansi.enabled";
constexpr auto kTimeZoneKey = "spark.sql.session.timeZone";

Status SetRetentionCheck(const CommandContext& context, const std::string& value) {
  context.settings.checks_retention = TRY(ParseFlag("retentionDurationCheck", value));
  return {};
}

Status SetOverwriteMode(const CommandContext& context, const std::string& value) {
  const bool is_dynamic = EqualsIgnoreCase(value, "dynamic");
  if (!is_dynamic && !EqualsIgnoreCase(value, "static"))
    return Fail("INVALID_CONF_VALUE", "The mode is STATIC or DYNAMIC, not {}.", Quoted(value));
  context.settings.overwrites_dynamically = is_dynamic;
  return {};
}

Status SetAutoMerge(const CommandContext& context, const std::string& value) {
  context.settings.evolves_schemas = TRY(ParseFlag("autoMerge.enabled", value));
  return {};
}

Status SetZone(const CommandContext& context, const std::string& value) {
  context.zone = TRY(TimeZone::Named(value));
  return {};
}

Status SetAnsi(const CommandContext& /*context*/, const std::string& value) {
  if (TRY(ParseFlag("ansi.enabled", value))) return {};
  return Fail("UNSUPPORTED_FEATURE",
              "Lakeload is always in ANSI mode. try_cast and the other try_ functions give NULL in place of an error.");
}

constexpr auto kSettings = std::to_array<Setting>({
    {"spark.databricks.delta.autoCompact.enabled", "false"},
    {"spark.databricks.delta.optimizeWrite.enabled", "false"},
    {"spark.databricks.delta.retentionDurationCheck.enabled", "true", SetRetentionCheck},
    {"spark.databricks.delta.schema.autoMerge.enabled", "false", SetAutoMerge},
    {"spark.databricks.io.cache.enabled", "false"},
    {"spark.sql.adaptive.enabled", "true"},
    {kAnsiKey, "true", SetAnsi},
    {kTimeZoneKey, "UTC", SetZone},
    {"spark.sql.shuffle.partitions", "auto"},
    {"spark.sql.sources.partitionOverwriteMode", "STATIC", SetOverwriteMode},
});

// The error shows no SQL, as the value of an unknown key may be a secret.
Result<std::span<const Setting>> SettingsNamed(const std::optional<std::string>& key) {
  if (!key) return kSettings;
  const std::string wanted = EqualsIgnoreCase(*key, "timezone")    ? kTimeZoneKey
                             : EqualsIgnoreCase(*key, "ansi_mode") ? kAnsiKey
                                                                   : *key;
  std::vector<std::string> keys;
  for (const Setting& setting : kSettings) {
    if (EqualsIgnoreCase(setting.key, wanted)) return std::span(&setting, 1);
    keys.emplace_back(setting.key);
  }
  return Fail("CONFIG_NOT_AVAILABLE", "Lakeload has no setting {}.{} SET alone lists those that it has.", Quoted(*key),
              Suggestion(*key, keys));
}

// These set up a cluster or tune it, and cannot change a result. They are kept like the user's own keys.
bool IsHint(const std::string& key) {
  static const RE2 kHints(
      R"((?i)spark\.(app|master|driver|executor|jars|ui|log|memory|default|serializer|dynamicAllocation|sql\.(extensions)"
      R"(|catalog|catalogImplementation|warehouse|adaptive|autoBroadcastJoinThreshold|broadcastTimeout|cbo|codegen)"
      R"(|execution\.arrow|files\.maxPartitionBytes|streaming\.schemaInference)|databricks\.(adaptive|optimizer|photon)"
      R"(|service|io\.cache|cloudFiles\.schemaInference\.sampleSize|delta\.(liquid|vacuum\.(logging|parallelDelete))"
      R"(|properties\.defaults\.autoOptimize)))\b.*)");
  return RE2::FullMatch(key, kHints) && !std::ranges::contains(kSettings, key, &Setting::key);
}

// A key that is meant to change what Spark or Databricks does must not pass for one of the user's own.
bool IsOwnKey(const std::string& key) {
  const std::string lower = ToLower(key);
  const auto starts_it = [&](std::string_view prefix) { return lower.starts_with(prefix); };
  return std::ranges::none_of(Split("spark. fs. hive. delta. databricks.", ' '), starts_it) &&
         !std::ranges::contains(Split("timezone ansi_mode legacy_time_parser_policy statement_timeout", ' '), lower);
}

Row OwnKeyRow(const std::string& key, const std::string& value) {
  return {key, IsSecretProperty(key, value) ? kRedacted : value};
}

Result<std::vector<Row>> SetOwnKey(SessionObjects& objects, const std::string& key, const SetStatement& statement) {
  if (statement.value && objects.variables.contains(ToLower(key))) {
    return Fail("UNSUPPORTED_FEATURE.SET_VARIABLE_USING_SET", "{} is a variable. Change it with SET VAR.",
                QuoteName(key));
  }
  if (statement.resets) objects.own_keys.erase(key);
  if (statement.value) objects.own_keys[key] = statement.written.value_or(*statement.value);
  const auto found = objects.own_keys.find(key);
  return std::vector<Row>{found == objects.own_keys.end() ? Row{key, "<undefined>"} : OwnKeyRow(key, found->second)};
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const SetStatement& statement) {
  CommandResult result{{{"key", TypeKind::kString}, {"value", TypeKind::kString}}};
  SessionObjects* const objects = context.planning.objects;
  // Unlike an endpoint, these cannot change where the data goes.
  if (statement.value && statement.key &&
      (statement.key->starts_with("fs.azure.account.") || statement.key->starts_with("fs.azure.sas."))) {
    context.monitor.Notice(
        "Hadoop's keys for Azure have no effect. Give the keys in the environment, or in a STORAGE CREDENTIAL.");
    return CommandResult();
  }
  if (objects != nullptr && statement.key && (IsOwnKey(*statement.key) || IsHint(*statement.key))) {
    result.rows = TRY(SetOwnKey(*objects, *statement.key, statement));
    // A new value is not echoed, as it may be a credential under any name.
    return statement.resets || statement.value ? CommandResult() : std::move(result);
  }
  for (const Setting& setting : TRY(SettingsNamed(statement.key))) {
    const std::string initial(setting.initial);
    std::string& shown = context.settings.texts.try_emplace(std::string(setting.key), initial).first->second;
    if (statement.value || statement.resets) {
      if (setting.apply != nullptr) TRY(setting.apply(context, statement.value.value_or(initial)));
      shown = statement.value.value_or(initial);
    }
    result.rows.push_back({setting.key, shown});
  }
  if (objects != nullptr && !statement.key) {
    if (statement.resets) objects->own_keys.clear();
    for (const auto& [key, value] : objects->own_keys) result.rows.push_back(OwnKeyRow(key, value));
  }
  return statement.resets ? CommandResult() : std::move(result);
}

Result<CommandResult> Run(const CommandContext& context, const SetTimeZoneStatement& statement) {
  TRY(context.source.At(statement.zone.span, Run(context, SetStatement{kTimeZoneKey, statement.zone.text})));
  return CommandResult();
}

}  // namespace lakeload
