#pragma once

#include <memory>
#include <string_view>

#include "formats/byte_stream.h"
#include "formats/decompressor.h"
#include "storage/file_view.h"

namespace lakeload {

class ExpandingStream;

/// A file that is known to be compressed. ReadAt gives its own bytes, and OpenText the expanded ones.
class CompressedFile final : public FileView {
 public:
  CompressedFile(InputFile& file, Compression compression);
  ~CompressedFile() override;

  /// The start of the content. It is valid until Expand, which does not do this work again.
  Result<std::string_view> Peek();
  /// The content from its start.
  std::unique_ptr<ByteStream> Expand();

 private:
  Compression compression_;
  std::unique_ptr<ExpandingStream> peeked_;
};

}  // namespace lakeload
