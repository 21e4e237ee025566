#include "storage/spool.h"

#include <algorithm>

namespace lakeload {

Status Spool::Append(std::string_view bytes) {
  constexpr size_t kMostInMemory = 4 << 20;
  tail_ += bytes;
  info_.size += std::ssize(bytes);
  if (tail_.size() < kMostInMemory) return {};
  if (!head_) head_ = TRY(TemporaryFile::Create());
  TRY(head_->Append(tail_));
  tail_.clear();
  return {};
}

Result<size_t> Spool::ReadAt(int64_t offset, std::span<char> into) {
  const int64_t head_size = info_.size - std::ssize(tail_);
  const size_t copied = offset < head_size ? TRY(head_->ReadAt(offset, into)) : 0;
  const int64_t start = std::clamp<int64_t>(offset - head_size, 0, std::ssize(tail_));
  return copied + tail_.copy(into.data() + copied, into.size() - copied, start);
}

Result<std::string> Spool::Start(size_t most) {
  std::string bytes(std::min<size_t>(most, info_.size), '\0');
  TRY(ReadAt(0, bytes));
  return bytes;
}

Status Spool::EachBlock(const std::function<Status(std::string_view)>& visit, size_t unit) {
  std::string block(std::min<size_t>((1 << 18) / unit * unit, info_.size), '\0');
  for (int64_t offset = 0; offset < info_.size; offset += std::ssize(block))
    TRY(visit({block.data(), TRY(ReadAt(offset, block))}));
  return {};
}

}  // namespace lakeload
