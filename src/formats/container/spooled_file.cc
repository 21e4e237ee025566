#include "formats/container/spooled_file.h"

#include <algorithm>

namespace lakeload {

Status SpooledFile::KeepBlock() {
  constexpr int64_t kMostInMemory = 16 << 20;
  const bool fits = kept_ < kMostInMemory;
  char* const room = (fits ? start_ : block_).Room(kBlockBytes);
  const size_t size = TRY(content_.Read({room, kBlockBytes}));
  if (fits) {
    start_.Resize(start_.size() + size);
  } else {
    if (!rest_) rest_ = TRY(TemporaryFile::Create());
    TRY(rest_->Append({room, size}));
  }
  kept_ += static_cast<int64_t>(size);
  has_ended_ = size < kBlockBytes;
  if (has_ended_) info_.size = kept_;
  return {};
}

Status SpooledFile::FillTo(int64_t end) {
  // The last bytes are given only once the stream has ended, as that is when it checks its checksum.
  while (status_ && !has_ended_ && (kept_ < end || kept_ >= info_.size)) status_ = KeepBlock();
  return status_;
}

Result<size_t> SpooledFile::ReadAt(int64_t offset, std::span<char> into) {
  TRY(FillTo(offset + std::ssize(into)));
  const int64_t in_memory = std::ssize(start_);
  const size_t copied = offset < in_memory ? start_.view().copy(into.data(), into.size(), offset) : 0;
  if (copied == into.size() || !rest_) return copied;
  return copied + TRY(rest_->ReadAt(std::max<int64_t>(offset - in_memory, 0), into.subspan(copied)));
}

}  // namespace lakeload
