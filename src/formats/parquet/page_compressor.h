#pragma once

#include <arrow/util/type_fwd.h>

#include <optional>
#include <span>

#include "base/byte_buffer.h"
#include "formats/parquet/quick_snappy.h"

namespace lakeload {

/// Compresses one column's pages. With Snappy it tries the guesses on a page now and then, and goes on with the best
/// if that comes close to the library. Throws what libparquet throws.
class PageCompressor {
 public:
  /// Null for no compression.
  explicit PageCompressor(arrow::util::Codec* codec) : codec_(codec) {}

  /// The page is `start`, which may be changed, and then `rest`. The guesses are those that `rest` allows.
  void Append(ByteBuffer& start, const ByteBuffer& rest, std::span<const SnappyGuess> guesses, ByteBuffer& out);

 private:
  void AppendByCodec(const ByteBuffer& page, ByteBuffer& out) const;

  arrow::util::Codec* codec_;
  std::optional<SnappyGuess> guess_;
  // Of the page that it was tried on.
  double ratio_ = 0;
  int pages_until_trial_ = 0;
};

}  // namespace lakeload
