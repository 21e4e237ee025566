#include "formats/container/compressed_file.h"

#include <algorithm>
#include <future>

#include "base/byte_buffer.h"
#include "base/threads.h"
#include "formats/read_fault.h"

namespace lakeload {

// Expands a piece at a time. Past the first few, another thread makes the next piece while this one is in use. Only the
// caller's thread reads the file.
class ExpandingStream final : public ByteStream {
 public:
  ExpandingStream(InputFile& file, Compression compression)
      : file_(file), decompressor_(Decompressor::For(compression)) {}

  // The next bytes, which stay unread. Empty at the end.
  Result<std::string_view> Peek() {
    while (unread_.empty() && (ahead_.valid() || !HasEnded())) {
      if (!ahead_.valid()) TRY(StartPiece(std::launch::deferred));
      if (const std::string_view fault = ahead_.get(); !fault.empty())
        return Fail(kDamagedFile, "Cannot read {}: {}.", file_.info().path, fault);
      std::swap(piece_, next_piece_);
      unread_ = piece_.view();
      if (++pieces_ >= kSmallPieces && has_cores_ && !HasEnded()) TRY(StartPiece(std::launch::async));
    }
    return unread_;
  }

  Result<size_t> Read(std::span<char> into) override {
    size_t size = 0;
    while (size < into.size() && !TRY(Peek()).empty()) {
      const size_t copied = unread_.copy(into.data() + size, into.size() - size);
      unread_.remove_prefix(copied);
      size += copied;
    }
    return size;
  }

 private:
  static constexpr int64_t kSmallPieces = 8;

  [[nodiscard]] bool HasEnded() const { return file_ended_ && input_.empty() && !is_inside_; }

  Status StartPiece(std::launch policy) {
    const size_t size = pieces_ < kSmallPieces ? kBlockBytes : 8 * kBlockBytes;
    if (!file_ended_ && input_.size() < size / 2) {
      compressed_.DropFront(compressed_.size() - input_.size());
      const size_t read = TRY(file_.ReadAt(offset_, {compressed_.Room(size), size}));
      compressed_.Resize(compressed_.size() + read);
      input_ = compressed_.view();
      offset_ += static_cast<int64_t>(read);
      file_ended_ = read < size;
    }
    ahead_ = std::async(policy, [this, size] { return MakePiece(size); });
    return {};
  }

  // Returns what is wrong, if anything. One file may hold several streams, and zeros after them.
  std::string_view MakePiece(size_t size) {
    next_piece_.Resize(0);
    std::span<char> room(next_piece_.Room(size), size);
    while (!room.empty()) {
      if (!is_inside_) {
        if (streams_ > 0) input_.remove_prefix(std::min(input_.find_first_not_of('\0'), input_.size()));
        // isa-l needs a gzip header in one piece.
        if (input_.empty() || (!file_ended_ && input_.size() < kBlockBytes / 2)) break;
        decompressor_->Reset();
        ++streams_;
      }
      const size_t before = input_.size() + room.size();
      const Decompressor::Outcome outcome = decompressor_->Expand(input_, room);
      is_inside_ = outcome != Decompressor::Outcome::kEnded;
      const bool is_stuck = is_inside_ && before == input_.size() + room.size();
      if (outcome == Decompressor::Outcome::kDamaged || (is_stuck && !input_.empty()))
        return "the compressed data is damaged";
      if (is_stuck && file_ended_) return "the compressed data is cut off";
      if (is_inside_ && input_.empty() && !file_ended_) break;
    }
    next_piece_.Resize(size - room.size());
    return {};
  }

  InputFile& file_;
  const bool has_cores_ = WorkerCount() > 1;
  int64_t offset_ = 0;
  int64_t pieces_ = 0;
  ByteBuffer piece_;
  std::string_view unread_;

  // These belong to MakePiece while `ahead_` is valid.
  std::unique_ptr<Decompressor> decompressor_;
  ByteBuffer compressed_;
  std::string_view input_;
  ByteBuffer next_piece_;
  int64_t streams_ = 0;
  bool is_inside_ = false;
  bool file_ended_ = false;
  // Last, because its destructor waits for the thread.
  std::future<std::string_view> ahead_;
};

CompressedFile::CompressedFile(InputFile& file, Compression compression) : FileView(file), compression_(compression) {}

CompressedFile::~CompressedFile() = default;

Result<std::string_view> CompressedFile::Peek() {
  if (!peeked_) peeked_ = std::make_unique<ExpandingStream>(*this, compression_);
  return peeked_->Peek();
}

std::unique_ptr<ByteStream> CompressedFile::Expand() {
  return peeked_ ? std::move(peeked_) : std::make_unique<ExpandingStream>(*this, compression_);
}

}  // namespace lakeload
