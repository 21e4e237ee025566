#include "ledger/loaded_parts.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "storage/path.h"

namespace lakeload {

using Json = nlohmann::json;

LoadedParts LoadedParts::Parse(std::string_view text) {
  if (text.empty()) return {};
  const Json json = Json::parse(text);
  LoadedParts loaded{.extends = json.contains("earlier"),
                     .earlier = json.value("earlier", size_t{0}),
                     .selections = json.at("selections"),
                     .has_restored = json.value("restored", false),
                     .recipe = json.at("recipe")};
  for (const Json& part : json.at("parts")) loaded.parts.push_back({part.at(0), part.at(1)});
  return loaded;
}

bool LoadedParts::Covers(std::string_view text, std::string_view selection) {
  return text.empty() || std::ranges::contains(Parse(text).selections, selection);
}

std::string LoadedParts::ToText() const {
  Json json = {{"parts", Json::array()}, {"selections", selections}, {"recipe", recipe}};
  for (const FilePart& part : parts) json["parts"].push_back(Json::array({part.member, part.sheet}));
  if (has_restored) json["restored"] = true;
  if (extends) json["earlier"] = earlier;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::vector<std::string> LoadedParts::RowPaths(const std::string& file_path) const {
  std::vector<std::string> paths = {file_path};
  for (const FilePart& part : parts) {
    if (!part.member.empty()) paths.push_back(JoinPath(file_path, part.member));
  }
  return paths;
}

}  // namespace lakeload
