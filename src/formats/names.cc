#include "formats/names.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/format.h"
#include "base/text.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

std::set<std::string> InLowerCase(std::span<const std::string> names) {
  std::set<std::string> lower;
  for (const std::string& name : names) lower.insert(ToLower(name));
  return lower;
}

// The indices of the distinct names that `others` lacks, by their loose keys.
std::map<std::string, std::vector<size_t>> Unmatched(std::span<const std::string> names,
                                                     std::span<const std::string> others) {
  std::set<std::string> taken = InLowerCase(others);
  std::map<std::string, std::vector<size_t>> by_key;
  for (size_t i = 0; i < names.size(); ++i) {
    // `_c0` is no spelling of `c0`.
    if (taken.insert(ToLower(names[i])).second && !IsPositionalName(names[i])) by_key[LooseKey(names[i])].push_back(i);
  }
  by_key.erase("");
  return by_key;
}

}  // namespace

std::string LooseKey(std::string_view name) {
  std::string key = ReplaceAll(ToLower(name), "\u00A0", "");
  std::erase_if(key, [](char c) { return IsAsciiSpace(c) || c == '_' || c == '-' || c == '.'; });
  return key;
}

std::vector<std::pair<size_t, size_t>> MatchLoosely(std::span<const std::string> names,
                                                    std::span<const std::string> known) {
  std::vector<std::pair<size_t, size_t>> matches;
  if (known.empty() || std::ranges::equal(names, known)) return matches;
  const std::map<std::string, std::vector<size_t>> open = Unmatched(known, names);
  for (const auto& [key, own] : Unmatched(names, known)) {
    const auto found = open.find(key);
    if (found != open.end() && own.size() == 1 && found->second.size() == 1)
      matches.emplace_back(own[0], found->second[0]);
  }
  return matches;
}

void NumberRepeatedNames(std::vector<std::string>& names, std::span<const std::string> known) {
  std::map<std::string, std::vector<size_t>> positions;
  for (size_t i = 0; i < names.size(); ++i) positions[ToLower(names[i])].push_back(i);
  if (positions.size() == names.size()) return;
  const std::set<std::string> known_names = InLowerCase(known);

  for (const auto& [name, own] : positions) {
    if (own.size() == 1) continue;
    std::vector<size_t> numbers;
    for (auto other = known_names.lower_bound(name + '0'); other != known_names.lower_bound(name + ':'); ++other) {
      const std::optional<int64_t> number = ParseCount(std::string_view(*other).substr(name.size()));
      if (number && *other == name + std::to_string(*number) && !positions.contains(*other))
        numbers.push_back(static_cast<size_t>(*number));
    }
    std::ranges::sort(numbers);
    // A select list may name only some of the occurrences.
    if (numbers.size() < 2 || std::ranges::includes(own, numbers)) numbers = own;
    for (size_t i = 0; i < own.size(); ++i) {
      if (i == numbers.size()) numbers.push_back(std::max(own[i], numbers.back() + 1));
      names[own[i]] += std::to_string(numbers[i]);
    }
  }
}

std::string PositionalName(size_t position) { return Format("_c{}", position); }

bool IsPositionalName(std::string_view name) {
  return name.size() > 2 && EqualsIgnoreCase(name.substr(0, 2), "_c") && std::ranges::all_of(name.substr(2), IsDigit);
}

std::string DescribeLooseMatch(std::string_view name, std::string_view column) {
  return Format("Read {} as the column {}", QuoteName(name), QuoteName(column));
}

}  // namespace lakeload
