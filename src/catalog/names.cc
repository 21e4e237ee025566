// How the names of objects are spelled and stored.

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "catalog/catalog.h"

namespace lakeload {

std::string SpellName(const std::vector<std::string>& parts) {
  std::vector<std::string> quoted;
  std::ranges::transform(parts, std::back_inserter(quoted), QuoteName);
  return Join(quoted, ".");
}

std::string NameKey(const FullName& name) { return Join(name, "."); }

FullName NameOfKey(std::string_view key) {
  const std::vector<std::string_view> parts = Split(key, '.');
  return key.empty() ? FullName() : FullName(parts.begin(), parts.end());
}

size_t NameLength(ObjectKind kind) {
  return kind > ObjectKind::kVolume ? 1 : std::min<size_t>(std::to_underlying(kind) + 1, 3);
}

bool IsValidObjectName(std::string_view name) {
  constexpr size_t kLongestName = 255;
  const auto is_banned = [](char c) { return static_cast<uint8_t>(c) <= ' ' || c == 0x7F || c == '.' || c == '/'; };
  return !name.empty() && CountCodePoints(name) <= kLongestName && std::ranges::none_of(name, is_banned);
}

}  // namespace lakeload
