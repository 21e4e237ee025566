#pragma once

#include <cstdint>

#include "formats/file_reader.h"
#include "storage/storage.h"

namespace lakeload {

/// Hashes a range of a file as it is read. A file's fingerprint is the sum of a hash of each block, so the ranges of
/// a split file add up to it. Not thread-safe.
class FingerprintingFile final : public InputFile {
 public:
  /// The range starts and ends on multiples of kBlockBytes, or past the end of the file.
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

/// Of a whole file.
Result<uint64_t> FingerprintOf(Storage& storage, const std::string& path);

}  // namespace lakeload
