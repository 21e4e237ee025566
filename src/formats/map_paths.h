#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/data_type.h"

namespace lakeload {

/// The fields that are given as a MAP, as a tree. A survey collects no names inside them, as those are data.
class MapPaths {
 public:
  MapPaths() = default;
  /// In a path, `element` leads into an array.
  explicit MapPaths(std::span<const std::pair<std::vector<std::string>, TypeKind>> paths);

  /// What a survey says of such a field. It holds any object.
  static const DataType& SurveyedType(TypeKind given);

  /// MAP, VARIANT, or VOID for a field on the way to one.
  [[nodiscard]] TypeKind given() const { return given_; }
  /// Null if no map lies there. Letter case is ignored.
  [[nodiscard]] const MapPaths* Below(std::string_view name) const;
  /// For the elements, if this is an array; else this.
  [[nodiscard]] const MapPaths* Elements() const;

 private:
  std::string name_;
  TypeKind given_ = TypeKind::kNull;
  std::vector<MapPaths> fields_;
};

}  // namespace lakeload
