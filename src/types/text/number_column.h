#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lakeload {

/// Up to 64 numbers such as `-123.45`, each with at most 19 significant digits.
struct NumberGroup {
  /// The scale of a cell that is no such number.
  static constexpr uint64_t kDeclined = 255;

  std::array<uint64_t, 64> digits;
  /// How many of them follow the point.
  std::array<uint64_t, 64> scales;
  /// 1 for a minus.
  std::array<uint8_t, 64> signs;
  std::array<double, 64> doubles;
};

/// Reads, several at a time, the cells that have a bit in `rows`, the first one into the group's first place. They
/// are padded, not empty, and at most `longest` bytes long. With `refuses_zeros`, `007` is declined.
using NumberGroupReader = void (*)(const std::string_view* cells, uint64_t rows, NumberGroup& group);
NumberGroupReader NumberReaderFor(size_t longest, bool refuses_zeros);

/// Sets the group's first `count` doubles to the nearest, or to NaN where that takes more work.
void FindDoubles(size_t count, NumberGroup& group);

}  // namespace lakeload
