#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/byte_buffer.h"

// Snappy's own compressor searches byte by byte. Knowing where values begin, one guess for each often finds as much in
// less time.

namespace lakeload {

enum class PageValues : uint8_t { kAny, kPlainWords, kPlainTexts };

/// That the bytes around each value's start are like those around the last value with the same key.
struct SnappyGuess {
  /// With kAny, that nothing repeats.
  PageValues values = PageValues::kAny;
  /// From the value's start.
  int key_offset = 0;
  /// Without a key, that the value is like the one before.
  int key_bytes = 0;
};

/// Those that are worth a try. Words have 8 bytes.
std::span<const SnappyGuess> GuessesFor(PageValues values);

/// Appends a Snappy block that holds `levels` and then `values`.
void AppendQuickSnappy(SnappyGuess guess, std::string_view levels, const ByteBuffer& values, ByteBuffer& out);

}  // namespace lakeload
