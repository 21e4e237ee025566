#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "plan/typed_expr.h"
#include "types/time_zone.h"

// Natives that are written for one row. They read and write Arrow's buffers in place, so only nested values allocate.

namespace lakeload {

/// The most bytes or elements that a function builds for one row from a number, as repeat and sequence do.
inline constexpr int64_t kMostBuiltBytes = int64_t{1} << 28;
inline constexpr int64_t kMostBuiltElements = int64_t{1} << 24;

/// What a row function knows besides its row.
struct RowContext {
  std::vector<DataType> types;
  DataType result;
  TimeZone zone;
};

/// The arguments in one row. The accessors are those of Value.
class Operands {
 public:
  Operands(const RowContext& context, std::span<const ArrayPtr> arrays);

  void MoveTo(int64_t row) { row_ = row; }

  [[nodiscard]] size_t size() const { return columns_.size(); }
  [[nodiscard]] const DataType& type(size_t i) const { return context_.types[i]; }
  [[nodiscard]] const DataType& result() const { return context_.result; }
  [[nodiscard]] const TimeZone& zone() const { return context_.zone; }

  [[nodiscard]] bool IsNull(size_t i) const {
    const Column& column = columns_[i];
    const int64_t bit = column.offset + row_;
    return column.validity != nullptr && ((column.validity[bit / 8] >> (bit % 8)) & 1) == 0;
  }
  [[nodiscard]] int64_t Int(size_t i) const {
    switch (columns_[i].width) {
      case 1: return At<int8_t>(i);
      case 2: return At<int16_t>(i);
      case 4: return At<int32_t>(i);
      default: return At<int64_t>(i);
    }
  }
  [[nodiscard]] double Real(size_t i) const { return columns_[i].width == 4 ? At<float>(i) : At<double>(i); }
  /// Of a DECIMAL, or of anything that Int reads.
  [[nodiscard]] Int128 Unscaled(size_t i) const { return columns_[i].width == 16 ? At<Int128>(i) : Int(i); }
  [[nodiscard]] std::string_view Text(size_t i) const {
    const auto start = At<int32_t>(i);
    return {columns_[i].bytes + start, static_cast<size_t>(At<int32_t>(i, 1) - start)};
  }
  [[nodiscard]] bool Bool(size_t i) const { return (*this)[i].boolean(); }
  [[nodiscard]] Value::Items Items(size_t i) const;
  Value operator[](size_t i) const;
  [[nodiscard]] Value::Items All() const;

  // For optional parameters.
  [[nodiscard]] int64_t IntOr(size_t i, int64_t absent) const { return i < size() ? Int(i) : absent; }
  [[nodiscard]] std::string_view TextOr(size_t i, std::string_view absent) const {
    return i < size() ? Text(i) : absent;
  }

  /// An empty string to build the result in, which keeps its memory from row to row.
  [[nodiscard]] std::string& Scratch() const {
    scratch_.clear();
    return scratch_;
  }

 private:
  struct Column {
    const arrow::Array* array = nullptr;
    const uint8_t* validity = nullptr;
    const char* values = nullptr;
    const char* bytes = nullptr;
    int64_t offset = 0;
    int width = 0;
  };

  template <typename T>
  [[nodiscard]] T At(size_t i, int64_t ahead = 0) const {
    T value;
    std::memcpy(&value, columns_[i].values + ((columns_[i].offset + row_ + ahead) * sizeof(T)), sizeof(T));
    return value;
  }

  const RowContext& context_;
  std::vector<Column> columns_;
  int64_t row_ = 0;
  mutable std::string scratch_;
};

/// Collects results. Each Put says whether all went well; if not, `error` says why.
class ColumnWriter {
 public:
  explicit ColumnWriter(DataType type);

  bool PutNull();
  bool Put(bool value) { return Put(Int128{value}); }
  bool Put(int value) { return Put(Int128{value}); }
  bool Put(int64_t value) { return Put(Int128{value}); }
  bool Put(Int128 value);
  bool Put(double value);
  bool Put(std::string_view text);
  bool Put(const std::string& text) { return Put(std::string_view(text)); }
  bool Put(const char* text) { return Put(std::string_view(text)); }
  bool Put(Value::Items items) { return Put(Value(std::move(items))); }
  bool Put(Value value);
  template <typename T>
  bool Put(std::optional<T> value) {
    return value ? Put(*std::move(value)) : PutNull();
  }
  template <typename T>
  bool Put(Result<T> value) {
    return value ? Put(*std::move(value)) : Refuse(value.error());
  }

  [[nodiscard]] size_t size() const { return valid_.size(); }
  /// Keeps the first `count` results. Neither is for nested types.
  void Truncate(size_t count);

  [[nodiscard]] const Error& error() const { return error_; }
  Result<ArrayPtr> Finish();

 private:
  bool Refuse(const Error& error);

  DataType type_;
  // 0 for text and nested types.
  size_t width_;
  ByteBuffer valid_;
  ByteBuffer values_;
  ByteBuffer bytes_;
  std::vector<Value> nested_;
  size_t nested_items_ = 0;
  int64_t nulls_ = 0;
  Error error_;
};

using RowFunction = std::function<bool(const Operands&, ColumnWriter&)>;

/// Wraps a function of Operands that returns anything that ColumnWriter takes.
template <typename Compute>
RowFunction Writing(Compute compute) {
  return [compute = std::move(compute)](const Operands& row, ColumnWriter& out) { return out.Put(compute(row)); };
}

struct RowRules {
  /// Otherwise the result is NULL, without a call, where any argument is.
  bool takes_nulls = false;
  /// An error gives NULL, unless it is about a pattern rather than a value.
  bool is_try = false;
  bool is_volatile = false;
};

/// A native, or a constant if the arguments are constants and give no error.
TypedExpr RowByRow(DataType type, TypedExprs args, const TimeZone& zone, RowRules rules, RowFunction function);

}  // namespace lakeload
