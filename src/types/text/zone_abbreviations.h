#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "types/time_zone.h"

// Names such as `CEST` in files. They stand for fixed offsets, whereas Java takes `PST` for Los Angeles in summer too,
// and `BST` for Bangladesh.

namespace lakeload {

/// The same name, in memory that lasts. Nothing if it is no known abbreviation.
std::optional<std::string_view> FindZoneAbbreviation(std::string_view name);

/// Its offset from UTC in microseconds: the one that it has in `stated` around that wall-clock time, or else its only
/// one. Nothing if it has several, and `stated` settles on none.
std::optional<int64_t> OffsetOfAbbreviation(std::string_view name, const TimeZone& stated, int64_t local_micros);

}  // namespace lakeload
