#pragma once

#include <cstdint>
#include <string_view>

#include "formats/typed/byte_cursor.h"

// The decoders of this folder throw for damaged bytes, as ByteCursor does. MysqlLog catches that.

namespace lakeload::binlog {

/// Of at most 8 bytes, the lowest first.
inline uint64_t TakeLittle(ByteCursor& bytes, size_t size) {
  const std::string_view taken = bytes.Take(size);
  uint64_t number = 0;
  for (size_t i = size; i-- > 0;) number = (number << 8U) | static_cast<uint8_t>(taken[i]);
  return number;
}

inline int64_t TakeSigned(ByteCursor& bytes, size_t size) {
  const size_t unused = 64 - (8 * size);
  return static_cast<int64_t>(TakeLittle(bytes, size) << unused) >> unused;
}

inline uint64_t TakeBig(ByteCursor& bytes, size_t size) {
  uint64_t number = 0;
  for (const char byte : bytes.Take(size)) number = (number << 8U) | static_cast<uint8_t>(byte);
  return number;
}

/// The protocol's length-encoded integer.
inline uint64_t TakePacked(ByteCursor& bytes) {
  const uint64_t first = TakeLittle(bytes, 1);
  switch (first) {
    case 252: return TakeLittle(bytes, 2);
    case 253: return TakeLittle(bytes, 3);
    case 254: return TakeLittle(bytes, 8);
    default: return first;
  }
}

inline std::string_view TakeRest(ByteCursor& bytes) { return bytes.Take(bytes.left()); }

inline bool HasBit(std::string_view bitmap, size_t index) { return ((bitmap[index / 8] >> (index % 8)) & 1) != 0; }

}  // namespace lakeload::binlog
