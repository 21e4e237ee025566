#include "formats/parquet/page_compressor.h"

#include <arrow/util/compression.h>
#include <parquet/exception.h>

#include <algorithm>

namespace lakeload {
namespace {

constexpr int kPagesPerTrial = 64;
// Over the library's size.
constexpr double kMostForFile = 1.06;
constexpr double kMostForColumn = 1.15;

}  // namespace

void PageCompressor::AppendByCodec(const ByteBuffer& page, ByteBuffer& out) const {
  if (file_.codec == nullptr) return out.Append(page.view());
  const auto* input = page.As<uint8_t>().data();
  const int64_t room = file_.codec->MaxCompressedLen(std::ssize(page), input);
  PARQUET_ASSIGN_OR_THROW(const int64_t size,
                          file_.codec->Compress(std::ssize(page), input, room, out.Room<uint8_t>(room)));
  out.Resize(out.size() + static_cast<size_t>(size));
}

// Leaves `out` as it was.
void PageCompressor::Try(std::span<const SnappyGuess> guesses, std::string_view levels, const ByteBuffer& values,
                         ByteBuffer& out) {
  const size_t end = out.size();
  guess_.reset();
  guess_ratio_ = library_ratio_ * kMostForColumn;
  pages_until_trial_ = kPagesPerTrial;
  for (const SnappyGuess guess : guesses) {
    // Those without a key come first, and cost least.
    if (guess_ && guess_->key_bytes == 0 && guess_ratio_ <= library_ratio_ * kMostForFile) break;
    AppendQuickSnappy(guess, levels, values, out);
    const double ratio = static_cast<double>(out.size() - end) / static_cast<double>(levels.size() + values.size());
    if (ratio < guess_ratio_) std::tie(guess_, guess_ratio_) = std::pair(guess, ratio);
    out.Resize(end);
  }
}

void PageCompressor::Append(ByteBuffer& start, const ByteBuffer& rest, std::span<const SnappyGuess> guesses,
                            ByteBuffer& out) {
  const size_t first = out.size();
  const size_t levels = start.size();
  const auto size = static_cast<double>(levels + rest.size());
  const bool is_trial = pages_until_trial_-- <= 0;
  const bool is_affordable = file_.spare_bytes >= 0 || guess_ratio_ <= library_ratio_ * kMostForFile;
  if (!is_trial && guess_ && is_affordable && std::ranges::contains(guesses, guess_->values, &SnappyGuess::values)) {
    AppendQuickSnappy(*guess_, start.view(), rest, out);
    const auto written = static_cast<double>(out.size() - first);
    file_.spare_bytes += (library_ratio_ * kMostForFile * size) - written;
    // The values have changed their ways.
    if (written > guess_ratio_ * kMostForColumn * size) pages_until_trial_ = 0;
    return;
  }
  if (levels > 0) start.Append(rest.view());
  AppendByCodec(levels > 0 ? start : rest, out);
  const auto written = static_cast<double>(out.size() - first);
  file_.spare_bytes += written * (kMostForFile - 1);
  if (!is_trial || file_.codec == nullptr || file_.codec->compression_type() != arrow::Compression::SNAPPY) return;
  library_ratio_ = written / size;
  Try(guesses, start.view().substr(0, levels), rest, out);
}

}  // namespace lakeload
