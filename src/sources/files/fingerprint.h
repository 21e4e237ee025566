#pragma once

#include <cstdint>

#include "formats/byte_stream.h"
#include "formats/file_reader.h"
#include "storage/storage.h"

namespace lakeload {

/// Hashes a range of a file as it is read. A file's fingerprint is the sum of a hash of each block, so the ranges of
/// a split file add up to it. Not thread-safe.
class FingerprintingFile final : public InputFile {
 public:
  /// The range starts on a multiple of kBlockBytes. One that ends on none takes the file to end there.
  FingerprintingFile(InputFile& file, const ByteRange& range);

  [[nodiscard]] const FileInfo& info() const override { return file_.info(); }
  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override;
  Result<bool> HasChanged() override { return file_.HasChanged(); }
  std::optional<bool> IsOpenForWriting() override { return file_.IsOpenForWriting(); }

  /// How far into the file the hashing has come.
  [[nodiscard]] int64_t position() const { return next_; }
  /// Of the first read that failed, if any did.
  [[nodiscard]] const Status& failure() const { return failure_; }
  /// Reads whatever was not read in order, and returns the range's share of the fingerprint.
  Result<uint64_t> Finish();

 private:
  InputFile& file_;
  int64_t next_;
  int64_t end_;
  uint64_t sum_ = 0;
  Status failure_;
};

/// Where the block with this offset starts.
inline int64_t BlockStart(int64_t offset) { return offset / kBlockBytes * kBlockBytes; }

/// The share of these bytes in the fingerprint.
Result<uint64_t> FingerprintOf(InputFile& file, int64_t begin, int64_t end);
/// As if the file ended after `size` bytes.
Result<uint64_t> FingerprintOf(Storage& storage, const std::string& path, int64_t size = INT64_MAX);

}  // namespace lakeload
