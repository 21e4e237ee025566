#include "formats/parquet/page_compressor.h"

#include <arrow/util/compression.h>
#include <parquet/exception.h>

#include <algorithm>

namespace lakeload {
namespace {

constexpr int kPagesPerTrial = 64;
// How much larger than the library's a page may be.
constexpr double kTolerance = 1.12;

}  // namespace

void PageCompressor::AppendByCodec(const ByteBuffer& page, ByteBuffer& out) const {
  if (codec_ == nullptr) return out.Append(page.view());
  const auto* input = page.As<uint8_t>().data();
  const int64_t room = codec_->MaxCompressedLen(std::ssize(page), input);
  PARQUET_ASSIGN_OR_THROW(const int64_t size, codec_->Compress(std::ssize(page), input, room, out.Room<uint8_t>(room)));
  out.Resize(out.size() + static_cast<size_t>(size));
}

void PageCompressor::Append(ByteBuffer& start, const ByteBuffer& rest, std::span<const SnappyGuess> guesses,
                            ByteBuffer& out) {
  const size_t first = out.size();
  const size_t levels = start.size();
  const auto ratio_from = [&](size_t offset) {
    return static_cast<double>(out.size() - offset) / static_cast<double>(levels + rest.size());
  };
  const bool is_trial = pages_until_trial_-- <= 0;
  if (!is_trial && guess_ && std::ranges::contains(guesses, guess_->values, &SnappyGuess::values)) {
    AppendQuickSnappy(*guess_, start.view(), rest, out);
    if (ratio_from(first) > ratio_ * kTolerance) pages_until_trial_ = 0;
    return;
  }
  if (levels > 0) start.Append(rest.view());
  AppendByCodec(levels > 0 ? start : rest, out);
  if (!is_trial || codec_ == nullptr || codec_->compression_type() != arrow::Compression::SNAPPY) return;
  const size_t end = out.size();
  guess_.reset();
  ratio_ = ratio_from(first) * kTolerance;
  pages_until_trial_ = kPagesPerTrial;
  for (const SnappyGuess guess : guesses) {
    // Those without a key come first, and cost least.
    if (guess_ && guess_->key_bytes == 0) break;
    AppendQuickSnappy(guess, start.view().substr(0, levels), rest, out);
    if (ratio_from(end) < ratio_) std::tie(guess_, ratio_) = std::pair(guess, ratio_from(end));
    out.Resize(end);
  }
}

}  // namespace lakeload
