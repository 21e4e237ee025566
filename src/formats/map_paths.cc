#include "formats/map_paths.h"

#include <algorithm>

#include "base/text.h"

namespace lakeload {

MapPaths::MapPaths(std::span<const std::pair<std::vector<std::string>, TypeKind>> paths) {
  for (const auto& [path, kind] : paths) {
    MapPaths* node = this;
    for (const std::string& name : path) {
      if (node->Below(name) == nullptr) node->fields_.emplace_back().name_ = name;
      node = &node->fields_[node->Below(name) - node->fields_.data()];
    }
    node->given_ = kind;
  }
}

const DataType& MapPaths::SurveyedType(TypeKind given) {
  static const DataType kMap = DataType::Map(TypeKind::kString, TypeKind::kString);
  static const DataType kVariant = TypeKind::kVariant;
  return given == TypeKind::kMap ? kMap : kVariant;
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
