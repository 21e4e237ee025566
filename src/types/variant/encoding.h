// The constants of Parquet's Variant encoding, which Delta uses too.
#pragma once

#include <cstdint>

namespace lakeload {

inline constexpr int kVariantVersion = 1;
inline constexpr int kMaxVariantNesting = 1000;

/// The low two bits of a value's first byte.
enum class VariantBasicType : uint8_t { kPrimitive, kShortString, kObject, kArray };

/// The other six bits of a primitive's.
enum class VariantPrimitive : uint8_t {
  kNull,
  kTrue,
  kFalse,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kDecimal4,
  kDecimal8,
  kDecimal16,
  kDate,
  kTimestamp,
  kTimestampNtz,
  kFloat,
  kBinary,
  kString,
  kTime,
  kTimestampNanos,
  kTimestampNtzNanos,
  kUuid,
};

}  // namespace lakeload
