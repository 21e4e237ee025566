#include "formats/container/spooled_file.h"

namespace lakeload {

Status SpooledFile::KeepBlock() {
  char* const room = block_.Room(kBlockBytes);
  const size_t size = TRY(content_.Read({room, kBlockBytes}));
  TRY(kept_.Append({room, size}));
  has_ended_ = size < kBlockBytes;
  if (has_ended_) info_.size = kept_.size();
  return {};
}

Status SpooledFile::FillTo(int64_t end) {
  // The last bytes are given only once the stream has ended, as that is when it checks its checksum.
  while (status_ && !has_ended_ && (kept_.size() < end || kept_.size() >= info_.size)) status_ = KeepBlock();
  return status_;
}

Result<size_t> SpooledFile::ReadAt(int64_t offset, std::span<char> into) {
  TRY(FillTo(offset + std::ssize(into)));
  return kept_.ReadAt(offset, into);
}

}  // namespace lakeload
