#pragma once

#include "base/byte_buffer.h"
#include "formats/byte_stream.h"
#include "storage/spool.h"

namespace lakeload {

/// Makes a file of a stream, by keeping what has been read. Not thread-safe.
class SpooledFile final : public InputFile {
 public:
  /// The stream must outlive its use. If the size is not known, it is 0 until Fill.
  SpooledFile(FileInfo info, ByteStream& content) : info_(std::move(info)), content_(content) {}

  /// Reads the stream to its end.
  Status Fill() { return FillTo(INT64_MAX); }

  [[nodiscard]] const FileInfo& info() const override { return info_; }
  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override;
  /// Only the file that holds the stream can tell these two.
  Result<bool> HasChanged() override { return false; }
  std::optional<bool> IsOpenForWriting() override { return std::nullopt; }

 private:
  Status FillTo(int64_t end);
  Status KeepBlock();

  FileInfo info_;
  ByteStream& content_;
  Spool kept_;
  ByteBuffer block_;
  bool has_ended_ = false;
  // A stream that has failed is not asked again.
  Status status_;
};

}  // namespace lakeload
