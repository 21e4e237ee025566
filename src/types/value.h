#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace lakeload {

using Int128 = __int128;

/// One value of a DataType that is known from elsewhere. For literals, statistics and small results; bulk data
/// travels as Arrow arrays.
///
///   boolean()  BOOLEAN
///   integer()  TINYINT to BIGINT; DATE in days; TIMESTAMP in microseconds; intervals in months or microseconds
///   real()     FLOAT, DOUBLE
///   decimal()  DECIMAL, unscaled
///   text()     STRING, BINARY; VARIANT as VariantView takes it
///   items()    an ARRAY's elements, a STRUCT's fields, or a MAP's keys and values by turns
class Value {
 public:
  using Items = std::vector<Value>;

  /// NULL.
  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): rows are written as lists of plain values.
  Value(bool value) : data_(value) {}
  Value(int value) : data_(int64_t{value}) {}
  Value(int64_t value) : data_(value) {}
  Value(double value) : data_(value) {}
  Value(Int128 value) : data_(value) {}
  Value(std::string value) : data_(std::move(value)) {}
  Value(std::string_view value) : data_(std::string(value)) {}
  Value(const char* value) : data_(std::string(value)) {}
  // NOLINTEND(google-explicit-constructor)
  explicit Value(Items items) : data_(std::move(items)) {}

  [[nodiscard]] bool is_null() const { return data_.index() == 0; }
  [[nodiscard]] bool boolean() const { return std::get<bool>(data_); }
  [[nodiscard]] int64_t integer() const { return std::get<int64_t>(data_); }
  [[nodiscard]] double real() const { return std::get<double>(data_); }
  [[nodiscard]] Int128 decimal() const { return std::get<Int128>(data_); }
  [[nodiscard]] const std::string& text() const { return std::get<std::string>(data_); }
  [[nodiscard]] const Items& items() const { return std::get<Items>(data_); }

  /// Spark's order for values of one type: NULL first, text by its bytes, NaN last and equal to itself.
  std::weak_ordering operator<=>(const Value& other) const;
  bool operator==(const Value& other) const { return std::is_eq(*this <=> other); }

 private:
  std::variant<std::monostate, bool, int64_t, double, Int128, std::string, Items> data_;
};

using Row = std::vector<Value>;

}  // namespace lakeload
