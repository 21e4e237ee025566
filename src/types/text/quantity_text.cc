#include "types/text/quantity_text.h"

#include <charconv>
#include <limits>
#include <map>

#include "base/text.h"
#include "types/calendar.h"

namespace lakeload {

std::optional<int64_t> ParseCount(std::string_view text) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || text.starts_with('-')) return std::nullopt;
  return count;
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

}  // namespace lakeload
