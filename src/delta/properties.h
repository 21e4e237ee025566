#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "delta/actions.h"

namespace lakeload {

/// Another engine's DROP FEATURE sets it, with the feature checkpointProtection.
inline constexpr auto kProtectedVersionProperty = "delta.requireCheckpointProtectionBeforeVersion";

/// Checks the names and values of a user's `delta.*` properties, and gives each its proper letter case.
Result<Properties> NormalizeProperties(const Properties& properties);

/// `delta.feature.NAME` asks for a table feature.
inline constexpr std::string_view kFeaturePrefix = "delta.feature.";
inline constexpr std::string_view kConstraintPrefix = "delta.constraints.";

/// Whether the property asks for a protocol version or feature. It then goes into the protocol, and is not stored.
bool IsProtocolRequest(std::string_view key);

// These give nothing for a property that is unset or, as another engine may have left it, malformed.
std::optional<bool> BooleanProperty(const Properties& properties, const std::string& key);
std::optional<int64_t> IntegerProperty(const Properties& properties, const std::string& key);
std::optional<int64_t> DurationProperty(const Properties& properties, const std::string& key);
std::optional<int64_t> BytesProperty(const Properties& properties, const std::string& key);

/// Whether even a blind append conflicts with a statement that would have read its rows.
bool IsSerializable(const Properties& properties);
/// How long a data file is kept after it has left the table.
int64_t DeletedFileRetentionMicros(const Properties& properties);
/// As a JSON object, which is how the history holds a map.
std::string PropertiesToJson(const Properties& properties);
/// As a JSON array.
std::string TextsToJson(std::vector<std::string> texts);

}  // namespace lakeload
