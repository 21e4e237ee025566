#include "types/value.h"

#include <cmath>
#include <type_traits>

namespace lakeload {

std::weak_ordering Value::operator<=>(const Value& other) const {
  if (data_.index() != other.data_.index()) return data_.index() <=> other.data_.index();
  return std::visit(
      [&]<typename T>(const T& left) -> std::weak_ordering {
        const T& right = std::get<T>(other.data_);
        if constexpr (std::is_same_v<T, double>) {
          if (std::isnan(left) || std::isnan(right)) return std::isnan(left) <=> std::isnan(right);
          return std::weak_order(left, right);
        } else {
          return left <=> right;
        }
      },
      data_);
}

}  // namespace lakeload
