#pragma once

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

// Tests of 32 bytes at once, with what every processor has. A mask has a bit for each byte, the first lowest.

namespace lakeload {

inline constexpr size_t kMaskBytes = 32;

namespace simd = hwy::HWY_NAMESPACE;
using ByteLanes = simd::Full128<uint8_t>;
using ByteVector = simd::Vec<ByteLanes>;

[[gnu::always_inline]] inline ByteVector LoadBytes(const char* bytes) {
  return simd::LoadU(ByteLanes(), reinterpret_cast<const uint8_t*>(bytes));
}
[[gnu::always_inline]] inline ByteVector Splat(char byte) { return simd::Set(ByteLanes(), static_cast<uint8_t>(byte)); }

/// `test` gets the offsets 0 and 16, and compares that many bytes.
template <typename Test>
[[gnu::always_inline]] inline uint32_t MaskOf(Test test) {
  return static_cast<uint32_t>(simd::BitsFromMask(ByteLanes(), test(0)) |
                               (simd::BitsFromMask(ByteLanes(), test(16)) << 16));
}

[[gnu::always_inline]] inline uint32_t BytesOf(const char* bytes, char wanted) {
  return MaskOf([=](size_t at) { return simd::Eq(LoadBytes(bytes + at), Splat(wanted)); });
}

[[gnu::always_inline]] inline uint32_t BytesFromTo(const char* bytes, char first, char last) {
  return MaskOf([=](size_t at) {
    const ByteVector above = simd::Sub(LoadBytes(bytes + at), Splat(first));
    return simd::Eq(simd::Min(above, Splat(static_cast<char>(last - first))), above);
  });
}

[[gnu::always_inline]] inline uint32_t SameBytes(const char* left, const char* right) {
  return MaskOf([=](size_t at) { return simd::Eq(LoadBytes(left + at), LoadBytes(right + at)); });
}

}  // namespace lakeload
