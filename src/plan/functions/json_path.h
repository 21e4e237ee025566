#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lakeload {

struct PathStep {
  enum class Kind : uint8_t { kName, kQuotedName, kIndex, kEach };

  Kind kind = Kind::kName;
  std::string name;
  int index = 0;
};

/// Nothing for a malformed path.
using JsonPath = std::optional<std::vector<PathStep>>;

/// Reads a path such as `$.items[0]['unit price']`.
Result<JsonPath> ParseJsonPath(std::string_view text);

}  // namespace lakeload
