#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Counts, durations and sizes, as options, properties and the names of files spell them.

namespace lakeload {

/// Nothing but digits.
std::optional<int64_t> ParseCount(std::string_view text);
/// In microseconds, from text such as `interval 1 week`.
std::optional<int64_t> ParseDuration(std::string_view text);
/// From text such as `1048576` or `100mb`.
std::optional<int64_t> ParseBytes(std::string_view text);

}  // namespace lakeload
