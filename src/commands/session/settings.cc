#include <array>

#include "base/text.h"
#include "commands/commands.h"
#include "formats/options.h"

namespace lakeload {
namespace {

struct Setting {
  std::string_view key;
  std::string_view initial;
  // Null for a hint that cannot change a result.
  Status (*apply)(const CommandContext&, const std::string& value) = nullptr;
};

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
    {"spark.sql.adaptive.enabled", "true"},
    {"spark.sql.ansi.enabled", "true", SetAnsi},
    {kTimeZoneKey, "UTC", SetZone},
    {"spark.sql.shuffle.partitions", "auto"},
    {"spark.sql.sources.partitionOverwriteMode", "STATIC", SetOverwriteMode},
});

// The error shows no SQL, as the value of an unknown key may be a secret.
Result<std::span<const Setting>> SettingsNamed(const std::optional<std::string>& key) {
  if (!key) return kSettings;
  const std::string wanted = EqualsIgnoreCase(*key, "timezone") ? kTimeZoneKey : *key;
  std::vector<std::string> keys;
  for (const Setting& setting : kSettings) {
    if (EqualsIgnoreCase(setting.key, wanted)) return std::span(&setting, 1);
    keys.emplace_back(setting.key);
  }
  return Fail("CONFIG_NOT_AVAILABLE", "Lakeload has no setting {}.{} SET alone lists those that it has.", Quoted(*key),
              Suggestion(*key, keys));
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const SetStatement& statement) {
  CommandResult result{{{"key", TypeKind::kString}, {"value", TypeKind::kString}}};
  for (const Setting& setting : TRY(SettingsNamed(statement.key))) {
    const std::string initial(setting.initial);
    std::string& shown = context.settings.texts.try_emplace(std::string(setting.key), initial).first->second;
    if (statement.value || statement.resets) {
      if (setting.apply != nullptr) TRY(setting.apply(context, statement.value.value_or(initial)));
      shown = statement.value.value_or(initial);
    }
    result.rows.push_back({setting.key, shown});
  }
  return statement.resets ? CommandResult() : std::move(result);
}

Result<CommandResult> Run(const CommandContext& context, const SetTimeZoneStatement& statement) {
  TRY(context.source.At(statement.zone.span, Run(context, SetStatement{kTimeZoneKey, statement.zone.text})));
  return CommandResult();
}

}  // namespace lakeload
