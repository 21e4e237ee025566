#pragma once

#include <cstdint>
#include <span>

#include "base/byte_buffer.h"

namespace lakeload {

void AppendVarint(uint64_t value, ByteBuffer& out);

/// Parquet's hybrid of runs and bit packing, for uint16_t and uint32_t values of `bit_width` bits.
template <typename T>
void AppendHybrid(std::span<const T> values, int bit_width, ByteBuffer& out);
/// The same for `count` times one value.
void AppendRun(uint32_t value, size_t count, int bit_width, ByteBuffer& out);

/// PLAIN booleans, from bytes that are 0 or 1.
void AppendBits(std::span<const uint8_t> values, ByteBuffer& out);

/// DELTA_BINARY_PACKED, for int32_t and int64_t.
template <typename T>
void AppendDeltas(std::span<const T> values, ByteBuffer& out);

}  // namespace lakeload
