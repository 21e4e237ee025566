#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace lakeload {

/// In microseconds, from text such as `400ms` or `15m`, as the options of Spark's sources spell a time.
Result<int64_t> ParseShortDuration(std::string_view text);

}  // namespace lakeload
