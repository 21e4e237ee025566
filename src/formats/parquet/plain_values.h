#pragma once

#include <arrow/type_fwd.h>

#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/byte_buffer.h"
#include "types/data_type.h"
#include "types/value.h"

namespace lakeload {

/// Decimals up to these precisions are stored as integers.
inline constexpr int kMostInt32Digits = 9;
inline constexpr int kMostInt64Digits = 18;

/// Which items of an array: those that `indices` lists or, if that is null, `count` from `first` on.
struct Selection {
  const int32_t* indices = nullptr;
  int32_t first = 0;
  size_t count = 0;

  [[nodiscard]] int32_t operator[](size_t i) const {
    return indices != nullptr ? indices[i] : first + static_cast<int32_t>(i);
  }
};

struct Bounds {
  Value min;
  Value max;
  bool has_nan = false;
  /// Comparing does not tell 0.0 from -0.0. These say which there are, where `min` or `max` is zero.
  bool has_negative_zero = false;
  bool has_positive_zero = false;

  template <typename Real>
  void NoteZeros(std::span<const Real> values, Real least, Real greatest) {
    if (least != 0 && greatest != 0) return;
    size_t negative = 0;
    size_t zeros = 0;
    for (const Real value : values) {
      zeros += value == 0 ? 1 : 0;
      negative += value == 0 && std::signbit(value) ? 1 : 0;
    }
    has_negative_zero |= negative > 0;
    has_positive_zero |= zeros > negative;
  }

  void Include(const Value& least, const Value& greatest) {
    if (min.is_null() || least < min) min = least;
    if (max.is_null() || greatest > max) max = greatest;
  }
};

/// All that the page encoder does differently for each type. Values are held in Parquet's PLAIN encoding, except
/// that a boolean takes a byte.
class PlainValues {
 public:
  static std::unique_ptr<PlainValues> For(const DataType& type);
  virtual ~PlainValues() = default;

  /// Appends selected values, none of which is NULL.
  virtual void Stage(const arrow::ArrayData& array, Selection selection, ByteBuffer& out) const = 0;
  virtual void Widen(const ByteBuffer& values, Bounds& bounds) const = 0;
  /// A bound as the footer holds it. Not for decimals.
  [[nodiscard]] virtual std::string EncodeBound(const Value& bound) const = 0;

  /// Looks up the first `indices.size()` values in the dictionary, adding those that are new.
  virtual void Index(const ByteBuffer& values, std::span<uint32_t> indices) = 0;
  virtual void ClearDictionary() = 0;
  [[nodiscard]] const ByteBuffer& dictionary() const { return dictionary_; }
  [[nodiscard]] uint32_t dictionary_count() const { return dictionary_count_; }

 protected:
  ByteBuffer dictionary_;
  uint32_t dictionary_count_ = 0;
};

}  // namespace lakeload
