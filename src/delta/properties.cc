#include "delta/properties.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/text.h"
#include "delta/clustering.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

std::optional<bool> ParseBoolean(std::string_view text) {
  if (EqualsIgnoreCase(text, "true")) return true;
  if (EqualsIgnoreCase(text, "false")) return false;
  return std::nullopt;
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  if (!text.starts_with('-')) return ParseCount(text);
  return ParseCount(text.substr(1)).transform(std::negate());
}

struct Rule {
  std::string_view expected;
  bool (*accepts)(std::string_view);
};

bool IsIntFrom(int64_t least, std::string_view text) {
  const std::optional<int64_t> number = ParseInteger(text);
  return number >= least && number <= std::numeric_limits<int32_t>::max();
}

bool IsOneOf(std::initializer_list<std::string_view> choices, std::string_view text) {
  return std::ranges::any_of(choices, [&](std::string_view choice) { return EqualsIgnoreCase(choice, text); });
}

constexpr Rule kText{"text", [](std::string_view) { return true; }};
constexpr Rule kBoolean{"true or false", [](std::string_view text) { return ParseBoolean(text).has_value(); }};
constexpr Rule kDuration{"a duration such as 'interval 7 days', in weeks or smaller units",
                         [](std::string_view text) { return ParseDuration(text).has_value(); }};
constexpr Rule kBytes{"a size such as '100mb'", [](std::string_view text) { return ParseBytes(text).has_value(); }};
constexpr Rule kPositive{"a positive whole number", [](std::string_view text) { return IsIntFrom(1, text); }};
constexpr Rule kCountOrAll{"a count, or -1 for all", [](std::string_view text) { return IsIntFrom(-1, text); }};
constexpr Rule kIsolation{"Serializable or WriteSerializable",
                          [](std::string_view text) { return IsOneOf({"Serializable", "WriteSerializable"}, text); }};
constexpr Rule kMapping{"none, name or id",
                        [](std::string_view text) { return IsOneOf({"none", "name", "id"}, text); }};
constexpr Rule kPolicy{"classic or v2", [](std::string_view text) { return IsOneOf({"classic", "v2"}, text); }};
constexpr Rule kSupported{"supported", [](std::string_view text) { return IsOneOf({"supported", "enabled"}, text); }};

struct KnownProperty {
  std::string_view name;
  Rule rule;
};

constexpr auto kKnownProperties = std::to_array<KnownProperty>({
    {"delta.appendOnly", kBoolean},
    {"delta.autoOptimize", kBoolean},
    {"delta.autoOptimize.autoCompact", kText},
    {"delta.autoOptimize.optimizeWrite", kBoolean},
    {"delta.checkpoint.writeStatsAsJson", kBoolean},
    {"delta.checkpoint.writeStatsAsStruct", kBoolean},
    {"delta.checkpointInterval", kPositive},
    {"delta.checkpointPolicy", kPolicy},
    {"delta.checkpointRetentionDuration", kDuration},
    {"delta.columnMapping.maxColumnId", kText},
    {"delta.columnMapping.mode", kMapping},
    {"delta.compatibility.symlinkFormatManifest.enabled", kBoolean},
    {"delta.dataSkippingNumIndexedCols", kCountOrAll},
    {"delta.dataSkippingStatsColumns", kText},
    {"delta.deletedFileRetentionDuration", kDuration},
    {"delta.enableChangeDataFeed", kBoolean},
    {"delta.enableDeletionVectors", kBoolean},
    {"delta.enableExpiredLogCleanup", kBoolean},
    {"delta.enableIcebergCompatV1", kBoolean},
    {"delta.enableIcebergCompatV2", kBoolean},
    {"delta.enableInCommitTimestamps", kBoolean},
    {"delta.enableRowTracking", kBoolean},
    {"delta.enableTypeWidening", kBoolean},
    {"delta.inCommitTimestampEnablementTimestamp", kText},
    {"delta.inCommitTimestampEnablementVersion", kText},
    {"delta.isolationLevel", kIsolation},
    {"delta.logRetentionDuration", kDuration},
    {"delta.minReaderVersion", kPositive},
    {"delta.minWriterVersion", kPositive},
    {"delta.parquet.compression.codec", kText},
    {"delta.parquet.format.version", kText},
    {"delta.parquet.format.version.afe.internal", kText},
    {"delta.randomPrefixLength", kPositive},
    {"delta.randomizeFilePrefixes", kBoolean},
    {kProtectedVersionProperty, kText},
    {"delta.rowTracking.materializedRowCommitVersionColumnName", kText},
    {"delta.rowTracking.materializedRowIdColumnName", kText},
    {"delta.setTransactionRetentionDuration", kDuration},
    {"delta.targetFileSize", kBytes},
    {"delta.tuneFileSizesForRewrites", kBoolean},
    {"delta.universalFormat.enabledFormats", kText},
});

// The proper spelling of the key.
Result<std::string> CheckProperty(const std::string& key, const std::string& value) {
  std::string lower = ToLower(key);
  if (!lower.starts_with("delta.")) return key;
  if (lower.starts_with(kConstraintPrefix)) return lower;
  const auto* known = std::ranges::find_if(
      kKnownProperties, [&](const KnownProperty& property) { return EqualsIgnoreCase(property.name, key); });
  const bool is_feature = lower.starts_with(kFeaturePrefix);
  if (known == kKnownProperties.end() && !is_feature) {
    std::vector<std::string> names;
    names.reserve(kKnownProperties.size());
    for (const KnownProperty& property : kKnownProperties) names.emplace_back(property.name);
    return Fail("DELTA_UNKNOWN_CONFIGURATION", "{} is no Delta table property.{}", Quoted(key), Suggestion(key, names));
  }
  const Rule& rule = is_feature ? kSupported : known->rule;
  if (!rule.accepts(value)) {
    return Fail("DELTA_INVALID_TABLE_PROPERTY", "The table property {} must be {}, not {}.", key, rule.expected,
                Quoted(value));
  }
  return is_feature ? std::string(kFeaturePrefix) + key.substr(kFeaturePrefix.size()) : std::string(known->name);
}

template <typename T>
std::optional<T> Lookup(const Properties& properties, const std::string& key,
                        std::optional<T> (*parse)(std::string_view)) {
  const auto found = properties.find(key);
  return found == properties.end() ? std::nullopt : parse(found->second);
}

}  // namespace

Result<Properties> NormalizeProperties(const Properties& properties) {
  Properties normalized;
  for (const auto& [key, value] : properties) {
    if (!normalized.emplace(TRY(CheckProperty(key, value)), value).second) {
      return Fail("DUPLICATE_KEY", "The table property {} is given twice.", Quoted(key));
    }
  }
  return normalized;
}

bool IsProtocolRequest(std::string_view key) {
  return key.starts_with(kFeaturePrefix) || key == "delta.minReaderVersion" || key == "delta.minWriterVersion" ||
         key == kClusteringProperty;
}

std::optional<bool> BooleanProperty(const Properties& properties, const std::string& key) {
  return Lookup(properties, key, ParseBoolean);
}

std::optional<int64_t> IntegerProperty(const Properties& properties, const std::string& key) {
  return Lookup(properties, key, ParseInteger);
}

std::optional<int64_t> DurationProperty(const Properties& properties, const std::string& key) {
  return Lookup(properties, key, ParseDuration);
}

std::optional<int64_t> BytesProperty(const Properties& properties, const std::string& key) {
  return Lookup(properties, key, ParseBytes);
}

bool IsSerializable(const Properties& properties) {
  const auto level = properties.find("delta.isolationLevel");
  return level != properties.end() && EqualsIgnoreCase(level->second, "Serializable");
}

int64_t DeletedFileRetentionMicros(const Properties& properties) {
  return DurationProperty(properties, "delta.deletedFileRetentionDuration").value_or(7 * kMicrosPerDay);
}

std::string PropertiesToJson(const Properties& properties) {
  std::vector<std::string> members;
  for (const auto& [key, value] : properties) members.push_back(JsonString(key) + ':' + JsonString(value));
  return "{" + Join(members, ",") + "}";
}

std::string TextsToJson(std::vector<std::string> texts) {
  for (std::string& text : texts) text = JsonString(text);
  return "[" + Join(texts, ",") + "]";
}

}  // namespace lakeload
