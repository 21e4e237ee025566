#include "delta/properties.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include "base/text.h"
#include "types/calendar.h"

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
    {"delta.randomPrefixLength", kPositive},
    {"delta.randomizeFilePrefixes", kBoolean},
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

std::optional<int64_t> ParseCount(std::string_view text) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || text.starts_with('-')) return std::nullopt;
  return count;
}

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
  return key.starts_with(kFeaturePrefix) || key == "delta.minReaderVersion" || key == "delta.minWriterVersion";
}

// Months and years have no fixed length, so Delta does not take them.
std::optional<int64_t> ParseDuration(std::string_view text) {
  static const std::map<std::string_view, int64_t> kUnits = {
      {"microsecond", 1},       {"millisecond", 1000},  {"second", kMicrosPerSecond}, {"minute", kMicrosPerMinute},
      {"hour", kMicrosPerHour}, {"day", kMicrosPerDay}, {"week", 7 * kMicrosPerDay}};
  const std::string lower = ToLower(text);
  std::vector<std::string_view> words = Split(lower, ' ');
  std::erase(words, "");
  if (!words.empty() && words.front() == "interval") words.erase(words.begin());
  if (words.empty() || words.size() % 2 != 0) return std::nullopt;
  int64_t total = 0;
  for (size_t i = 0; i < words.size(); i += 2) {
    if (words[i + 1].ends_with('s')) words[i + 1].remove_suffix(1);
    const std::optional<int64_t> count = ParseCount(words[i]);
    const auto unit = kUnits.find(words[i + 1]);
    if (!count || unit == kUnits.end() || *count > (std::numeric_limits<int64_t>::max() - total) / unit->second) {
      return std::nullopt;
    }
    total += *count * unit->second;
  }
  return total;
}

std::optional<int64_t> ParseBytes(std::string_view text) {
  constexpr std::string_view kUnits = "kmgt";
  constexpr int64_t kMostBytes = int64_t{1} << 50;
  std::string digits = ToLower(text);
  if (digits.ends_with('b')) digits.pop_back();
  const size_t unit = digits.empty() ? std::string_view::npos : kUnits.find(digits.back());
  const size_t shift = unit == std::string_view::npos ? 0 : 10 * (unit + 1);
  if (shift > 0) digits.pop_back();
  const std::optional<int64_t> count = ParseCount(digits);
  if (!count || *count == 0 || *count > kMostBytes >> shift) return std::nullopt;
  return *count << shift;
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
  for (const auto& [key, value] : properties) {
    AppendJsonString(key, members.emplace_back());
    AppendJsonString(value, members.back() += ':');
  }
  return "{" + Join(members, ",") + "}";
}

std::string TextsToJson(std::vector<std::string> texts) {
  for (std::string& text : texts) AppendJsonString(std::exchange(text, {}), text);
  return "[" + Join(texts, ",") + "]";
}

}  // namespace lakeload
