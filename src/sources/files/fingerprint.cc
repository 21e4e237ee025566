#include "sources/files/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "base/block_hash.h"

namespace lakeload {

FingerprintingFile::FingerprintingFile(InputFile& file, const ByteRange& range)
    : file_(file), next_(range.begin), end_(std::min(range.end, file.info().size)) {}

Result<size_t> FingerprintingFile::ReadAt(int64_t offset, std::span<char> into) {
  Result<size_t> read = file_.ReadAt(offset, into);
  if (!read && failure_) failure_ = Failure(read.error());
  const size_t size = TRY(std::move(read));
  while (next_ >= offset && next_ < end_) {
    const int64_t block = std::min(kBlockBytes, end_ - next_);
    if (next_ + block > offset + static_cast<int64_t>(size)) break;
    const uint64_t hash = HashBlock({into.data() + (next_ - offset), static_cast<size_t>(block)});
    sum_ += XXH3_64bits_withSeed(&hash, sizeof hash, static_cast<uint64_t>(next_));
    next_ += block;
  }
  return size;
}

Result<uint64_t> FingerprintingFile::Finish() {
  std::string block;
  for (int64_t offset = next_; offset < end_; offset += kBlockBytes) {
    block.resize(std::min(kBlockBytes, end_ - offset));
    TRY(ReadAt(offset, block));
  }
  return sum_;
}

Result<uint64_t> FingerprintOf(InputFile& file, int64_t begin, int64_t end) {
  file.WillRead(begin, end);
  return FingerprintingFile(file, {begin, end}).Finish();
}

Result<uint64_t> FingerprintOf(Storage& storage, const std::string& path, int64_t size) {
  return FingerprintOf(*TRY(storage.Open(path)), 0, size);
}

}  // namespace lakeload
