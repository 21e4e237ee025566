#include "formats/decompressor.h"

#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

#include <new>
#include <utility>

#include "base/text.h"

namespace lakeload {
namespace {

using Outcome = Decompressor::Outcome;

// Three of the libraries name a stream's fields alike.
template <typename Stream, typename Step>
auto Advance(Stream& stream, std::string_view& input, std::span<char>& output, Step step) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(input.data()));
  stream.avail_in = static_cast<uint32_t>(input.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(output.data());
  stream.avail_out = static_cast<uint32_t>(output.size());
  const auto status = step(&stream);
  input.remove_prefix(input.size() - stream.avail_in);
  output = output.last(stream.avail_out);
  return status;
}

class Inflater final : public Decompressor {
 public:
  explicit Inflater(uint32_t wrapper) : wrapper_(wrapper) { isal_inflate_init(&state_); }

  void Reset() override {
    isal_inflate_reset(&state_);
    state_.crc_flag = wrapper_;
  }

  Outcome Expand(std::string_view& input, std::span<char>& output) override {
    if (Advance(state_, input, output, isal_inflate) != ISAL_DECOMP_OK) return Outcome::kDamaged;
    return state_.block_state == ISAL_BLOCK_FINISH ? Outcome::kEnded : Outcome::kUnfinished;
  }

 private:
  uint32_t wrapper_;
  inflate_state state_{};
};

class Zstd final : public Decompressor {
 public:
  Zstd() {
    if (context_ == nullptr) throw std::bad_alloc();
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

  void Reset() override { ZSTD_DCtx_reset(context_, ZSTD_reset_session_only); }

  Outcome Expand(std::string_view& input, std::span<char>& output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(context_, &to, &from);
    input.remove_prefix(from.pos);
    output = output.subspan(to.pos);
    if (ZSTD_isError(status) != 0) return Outcome::kDamaged;
    return status == 0 ? Outcome::kEnded : Outcome::kUnfinished;
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class Bzip2 final : public Decompressor {
 public:
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }

  void Reset() override {
    BZ2_bzDecompressEnd(&stream_);
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  Outcome Expand(std::string_view& input, std::span<char>& output) override {
    const int status = Advance(stream_, input, output, BZ2_bzDecompress);
    if (status == BZ_STREAM_END) return Outcome::kEnded;
    return status == BZ_OK ? Outcome::kUnfinished : Outcome::kDamaged;
  }

 private:
  bz_stream stream_{};
};

class Xz final : public Decompressor {
 public:
  ~Xz() override { lzma_end(&stream_); }

  void Reset() override {
    // The strongest preset needs 65 MiB.
    constexpr uint64_t kMostMemory = 128 << 20;
    if (lzma_stream_decoder(&stream_, kMostMemory, 0) != LZMA_OK) throw std::bad_alloc();
  }

  Outcome Expand(std::string_view& input, std::span<char>& output) override {
    const lzma_ret status =
        Advance(stream_, input, output, [](lzma_stream* stream) { return lzma_code(stream, LZMA_RUN); });
    if (status == LZMA_STREAM_END) return Outcome::kEnded;
    return status == LZMA_OK ? Outcome::kUnfinished : Outcome::kDamaged;
  }

 private:
  lzma_stream stream_{};
};

}  // namespace

std::optional<Compression> CompressionOfFileName(std::string_view name) {
  if (!name.contains('.')) return std::nullopt;
  const std::string ending = ToLower(name.substr(name.rfind('.') + 1));
  if (ending == "gz" || ending == "gzip" || ending == "tgz") return Compression::kGzip;
  if (ending == "zst" || ending == "zstd") return Compression::kZstd;
  if (ending == "bz2") return Compression::kBzip2;
  if (ending == "xz") return Compression::kXz;
  return std::nullopt;
}

std::unique_ptr<Decompressor> Decompressor::For(Compression compression) {
  switch (compression) {
    case Compression::kGzip: return std::make_unique<Inflater>(ISAL_GZIP);
    case Compression::kRawDeflate: return std::make_unique<Inflater>(ISAL_DEFLATE);
    case Compression::kZstd: return std::make_unique<Zstd>();
    case Compression::kBzip2: return std::make_unique<Bzip2>();
    case Compression::kXz: return std::make_unique<Xz>();
  }
  std::unreachable();
}

}  // namespace lakeload
