#include "sources/short_duration.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "types/text/quantity_text.h"

namespace lakeload {

Result<int64_t> ParseShortDuration(std::string_view text) {
  constexpr auto kMillis = std::to_array<std::pair<std::string_view, int64_t>>(
      {{"", 1}, {"ms", 1}, {"s", 1000}, {"m", 60'000}, {"min", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}});
  const size_t digits = std::ranges::find_if_not(text, IsDigit) - text.begin();
  const std::optional<int64_t> count = digits <= 8 ? ParseCount(text.substr(0, digits)) : std::nullopt;
  for (const auto& [unit, millis] : kMillis) {
    if (count && EqualsIgnoreCase(unit, text.substr(digits))) return *count * millis * 1000;
  }
  return Fail("INVALID_OPTIONS", "{} is not a time such as 30s, 15m or 1h.", Quoted(text));
}

}  // namespace lakeload
