#pragma once

#include <arrow/util/type_fwd.h>

#include <optional>
#include <span>

#include "base/byte_buffer.h"
#include "formats/parquet/quick_snappy.h"

namespace lakeload {

/// What the columns of one file share.
struct FileCompression {
  /// Null for no compression.
  arrow::util::Codec* codec = nullptr;
  /// How many more bytes than Snappy's library the guesses may still give.
  double spare_bytes = 0;
};

/// Compresses one column's pages. With Snappy it tries the guesses on a page now and then, and goes on with the best
/// while the file stays within 6% of the library's size. Throws what libparquet throws.
class PageCompressor {
 public:
  explicit PageCompressor(FileCompression& file) : file_(file) {}

  /// The page is `start`, which may be changed, and then `rest`. The guesses are those that `rest` allows.
  void Append(ByteBuffer& start, const ByteBuffer& rest, std::span<const SnappyGuess> guesses, ByteBuffer& out);

 private:
  void AppendByCodec(const ByteBuffer& page, ByteBuffer& out) const;
  void Try(std::span<const SnappyGuess> guesses, std::string_view levels, const ByteBuffer& values, ByteBuffer& out);

  FileCompression& file_;
  std::optional<SnappyGuess> guess_;
  // Compressed bytes for each byte, at the last trial.
  double library_ratio_ = 0;
  double guess_ratio_ = 0;
  int pages_until_trial_ = 0;
};

}  // namespace lakeload
