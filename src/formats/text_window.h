#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "base/byte_buffer.h"
#include "formats/byte_stream.h"
#include "formats/options.h"

namespace lakeload {

inline constexpr size_t kMaxRecordBytes = size_t{256} << 20;

/// Gives the text that stands for a file which holds none itself.
using TextDeriver = std::function<std::unique_ptr<ByteStream>(InputFile&)>;

/// The stretch of a file's text that a reader is working on. Offsets count the text's bytes as UTF-8.
class TextWindow {
 public:
  explicit TextWindow(TextDeriver derive = {}) : derive_(std::move(derive)) {}

  /// The file and the options must outlive their use. The buffer is reused from file to file.
  Status Open(InputFile& file, const ReadOptions& options);

  /// ByteBuffer's padding follows it.
  [[nodiscard]] std::string_view text() const { return buffer_.view().substr(consumed_); }
  /// Of text().
  [[nodiscard]] int64_t offset() const { return buffer_offset_ + static_cast<int64_t>(consumed_); }
  /// Nothing follows text(), which then ends with a line end even if the file does not.
  [[nodiscard]] bool at_end() const { return at_end_; }
  [[nodiscard]] bool IsSeekable() const { return stream_->IsSeekable(); }
  [[nodiscard]] bool IsLineEnd(char c) const {
    return options_->line_end ? c == *options_->line_end : c == '\n' || c == '\r';
  }

  void Consume(size_t size) { consumed_ += size; }
  /// Reads at least `size` more bytes, unless the file ends. Earlier views of the text become invalid.
  Status Extend(size_t size);
  /// Doubles the text, for a record that starts it and has not ended yet. Fails past the limit.
  Status ExtendRecord();
  Status Seek(int64_t offset);
  /// Moves to the start of the next line, or to the end.
  Status SkipLine();

  /// Takes a second pass over the file, so that reading needs no count. Rising offsets share one pass.
  Result<int64_t> LineAt(int64_t offset);
  /// Of a part of text().
  Result<int64_t> LineOf(std::string_view part) { return LineAt(offset() + (part.begin() - text().begin())); }
  /// An error about the text at `offset`, with the file's name and the line's number.
  Failure FailAt(int64_t offset, ErrorClass error_class, std::string_view detail);
  /// Fails if the first `size` bytes of text() are not UTF-8.
  Status CheckEncoding(size_t size);

 private:
  struct LineCount {
    std::unique_ptr<ByteStream> stream;
    std::string block;
    size_t counted = 0;
    int64_t offset = 0;
    int64_t line = 1;
    char previous = '\0';
  };

  Result<std::unique_ptr<ByteStream>> OpenStream();
  Status Restart(int64_t offset);

  TextDeriver derive_;
  InputFile* file_ = nullptr;
  const ReadOptions* options_ = nullptr;
  std::unique_ptr<ByteStream> stream_;
  ByteBuffer buffer_;
  int64_t buffer_offset_ = 0;
  size_t consumed_ = 0;
  bool at_end_ = false;
  LineCount lines_;
};

}  // namespace lakeload
