#include "formats/byte_stream.h"

#include <unicode/ucnv.h>

#include <array>

#include "base/text.h"
#include "formats/container/compressed_file.h"

namespace lakeload {
namespace {

class FileStream final : public ByteStream {
 public:
  FileStream(InputFile& file, int64_t offset) : file_(file), offset_(offset) {}

  Result<size_t> Read(std::span<char> into) override {
    const size_t size = TRY(file_.ReadAt(offset_, into));
    offset_ += static_cast<int64_t>(size);
    return size;
  }

  [[nodiscard]] bool IsSeekable() const override { return true; }

 private:
  InputFile& file_;
  int64_t offset_;
};

using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;

Converter OpenConverter(std::string_view name) {
  UErrorCode status = U_ZERO_ERROR;
  return {name.empty() ? nullptr : ucnv_open(std::string(name).c_str(), &status), ucnv_close};
}

class DecodingStream final : public ByteStream {
 public:
  DecodingStream(std::unique_ptr<ByteStream> source, Converter converter)
      : source_(std::move(source)), from_(std::move(converter)) {
    UErrorCode status = U_ZERO_ERROR;
    ucnv_setToUCallBack(from_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  }

  Result<size_t> Read(std::span<char> into) override {
    char* out = into.data();
    char* const out_end = out + into.size();
    while (out < out_end && !finished_) {
      if (invalid_) {
        *out++ = '\xFF';
        finished_ = true;
        break;
      }
      if (next_ == end_ && !source_ended_) {
        next_ = input_.data();
        end_ = next_ + TRY(source_->Read(input_));
        source_ended_ = next_ == end_;
      }
      UErrorCode status = U_ZERO_ERROR;
      ucnv_convertEx(to_.get(), from_.get(), &out, out_end, &next_, end_, pivot_.data(), &pivot_next_, &pivot_end_,
                     pivot_.data() + pivot_.size(), 0, static_cast<UBool>(source_ended_), &status);
      if (status == U_BUFFER_OVERFLOW_ERROR) break;
      invalid_ = U_FAILURE(status) != 0;
      finished_ = source_ended_ && !invalid_;
    }
    return static_cast<size_t>(out - into.data());
  }

 private:
  std::unique_ptr<ByteStream> source_;
  Converter from_;
  Converter to_ = OpenConverter("UTF-8");
  std::string input_ = std::string(kBlockBytes, '\0');
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  std::array<UChar, 4096> pivot_{};
  UChar* pivot_next_ = pivot_.data();
  UChar* pivot_end_ = pivot_.data();
  bool source_ended_ = false;
  bool invalid_ = false;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<ByteStream> OpenBytes(InputFile& file, int64_t offset) {
  return std::make_unique<FileStream>(file, offset);
}

bool IsKnownEncoding(std::string_view name) { return OpenConverter(name) != nullptr; }

Result<std::unique_ptr<ByteStream>> OpenText(InputFile& file, const std::optional<std::string>& encoding) {
  std::array<char, 4> head{};
  size_t head_size = 0;
  std::unique_ptr<ByteStream> bytes;
  if (auto* const compressed = dynamic_cast<CompressedFile*>(&file)) {
    head_size = TRY(compressed->Peek()).copy(head.data(), head.size());
    bytes = compressed->Expand();
  } else {
    head_size = TRY(file.ReadAt(0, head));
    bytes = OpenBytes(file);
  }
  UErrorCode status = U_ZERO_ERROR;
  const char* marked = ucnv_detectUnicodeSignature(head.data(), static_cast<int32_t>(head_size), nullptr, &status);
  const std::string name =
      marked != nullptr && std::string_view(marked) != "UTF-7" ? marked : encoding.value_or("UTF-8");
  if (ucnv_compareNames(name.c_str(), "UTF-8") == 0) return bytes;
  Converter converter = OpenConverter(name);
  if (!converter)
    return Fail(kInvalidEncoding, "Cannot read {}: the encoding {} is unknown.", file.info().path, Quoted(name));
  return std::make_unique<DecodingStream>(std::move(bytes), std::move(converter));
}

}  // namespace lakeload
