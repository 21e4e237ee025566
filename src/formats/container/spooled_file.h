#pragma once

#include <memory>

#include "base/byte_buffer.h"
#include "formats/byte_stream.h"
#include "storage/temporary_file.h"

namespace lakeload {

/// Makes a file of a stream, by keeping what has been read: the first 16 MB in memory, and the rest in a temporary
/// file. Not thread-safe.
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
  ByteBuffer start_;
  std::unique_ptr<TemporaryFile> rest_;
  ByteBuffer block_;
  int64_t kept_ = 0;
  bool has_ended_ = false;
  // A stream that has failed is not asked again.
  Status status_;
};

}  // namespace lakeload
