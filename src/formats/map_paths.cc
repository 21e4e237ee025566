#include "formats/map_paths.h"

#include <algorithm>

#include "base/text.h"

namespace lakeload {

MapPaths::MapPaths(std::span<const std::vector<std::string>> paths) {
  for (const std::vector<std::string>& path : paths) {
    MapPaths* node = this;
    for (const std::string& name : path) {
      if (node->Below(name) == nullptr) node->fields_.emplace_back().name_ = name;
      node = &node->fields_[node->Below(name) - node->fields_.data()];
    }
    node->is_map_ = true;
  }
}

const DataType& MapPaths::SurveyedType() {
  static const DataType kType = DataType::Map(TypeKind::kString, TypeKind::kString);
  return kType;
}

const MapPaths* MapPaths::Below(std::string_view name) const {
  const auto field =
      std::ranges::find_if(fields_, [&](const MapPaths& each) { return EqualsIgnoreCase(each.name_, name); });
  return field == fields_.end() ? nullptr : &*field;
}

const MapPaths* MapPaths::Elements() const {
  const MapPaths* const elements = Below("element");
  return elements != nullptr ? elements : this;
}

}  // namespace lakeload
