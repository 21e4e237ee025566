#include "formats/text_window.h"

#include <algorithm>

#include "base/text.h"

namespace lakeload {

Status TextWindow::Open(InputFile& file, const ReadOptions& options) {
  file_ = &file;
  options_ = &options;
  lines_.stream.reset();
  TRY(Restart(0));
  TRY(Extend(1));
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  while (text().starts_with(kByteOrderMark)) Consume(kByteOrderMark.size());
  return {};
}

Result<std::unique_ptr<ByteStream>> TextWindow::OpenStream() {
  return derive_ ? derive_(*file_) : OpenText(*file_, options_->encoding);
}

Status TextWindow::Restart(int64_t offset) {
  stream_ = offset == 0 ? TRY(OpenStream()) : OpenBytes(*file_, offset);
  buffer_.Resize(0);
  buffer_offset_ = offset;
  consumed_ = 0;
  at_end_ = false;
  return {};
}

Status TextWindow::Extend(size_t size) {
  if (at_end_) return {};
  buffer_offset_ += static_cast<int64_t>(consumed_);
  buffer_.DropFront(std::exchange(consumed_, 0));
  size = (size + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  const size_t read = TRY(stream_->Read({buffer_.Room(size + 1), size}));
  buffer_.Resize(buffer_.size() + read);
  at_end_ = read < size;
  if (at_end_) *buffer_.Extend(1) = options_->line_end.value_or('\n');
  return {};
}

Status TextWindow::ExtendRecord() {
  const size_t held = text().size();
  if (held > kMaxRecordBytes)
    return FailAt(offset(), "RECORD_TOO_LARGE", ": the record is over 256 MiB, which is the limit.");
  return Extend(std::clamp<size_t>(held, 1, kMaxRecordBytes + 1 - held));
}

Status TextWindow::Seek(int64_t offset) {
  const auto buffer_end = [&] { return buffer_offset_ + std::ssize(buffer_); };
  if (offset < buffer_offset_ || (IsSeekable() && offset > buffer_end())) {
    TRY(Restart(IsSeekable() ? offset / kBlockBytes * kBlockBytes : 0));
  }
  while (offset >= buffer_end() && !at_end_) {
    consumed_ = buffer_.size();
    TRY(Extend(1));
  }
  consumed_ = static_cast<size_t>(std::min(offset, buffer_end()) - buffer_offset_);
  return {};
}

Status TextWindow::SkipLine() {
  while (true) {
    const std::string_view rest = text();
    const auto size =
        static_cast<size_t>(std::ranges::find_if(rest, [&](char c) { return IsLineEnd(c); }) - rest.begin());
    Consume(size);
    if (size + 1 < rest.size() || at_end_) break;
    TRY(Extend(1));
  }
  Consume(std::min<size_t>(text().size(), !options_->line_end && text().starts_with("\r\n") ? 2 : 1));
  return {};
}

Result<int64_t> TextWindow::LineAt(int64_t offset) {
  if (!lines_.stream || offset < lines_.offset) lines_ = {TRY(OpenStream())};
  while (lines_.offset < offset) {
    if (lines_.counted == lines_.block.size()) {
      lines_.block.resize(kBlockBytes);
      lines_.block.resize(TRY(lines_.stream->Read(lines_.block)));
      lines_.counted = 0;
      if (lines_.block.empty()) break;
    }
    const std::string_view text = std::string_view(lines_.block).substr(lines_.counted, offset - lines_.offset);
    const auto each = [&](char wanted, auto visit) {
      for (size_t at = text.find(wanted); at != std::string_view::npos; at = text.find(wanted, at + 1)) visit(at);
    };
    each(options_->line_end.value_or('\r'), [&](size_t) { ++lines_.line; });
    if (!options_->line_end)
      each('\n', [&](size_t at) { lines_.line += (at > 0 ? text[at - 1] : lines_.previous) != '\r' ? 1 : 0; });
    lines_.previous = text.back();
    lines_.counted += text.size();
    lines_.offset += std::ssize(text);
  }
  return lines_.line;
}

Failure TextWindow::FailAt(int64_t offset, ErrorClass error_class, std::string_view detail) {
  const int64_t line = TRY(LineAt(offset));
  return Fail(error_class, "{}, line {}{}", file_->info().path, line, detail);
}

Status TextWindow::CheckEncoding(size_t size) {
  const std::optional<size_t> invalid = FindInvalidUtf8(text().substr(0, size));
  if (!invalid) return {};
  return FailAt(
      offset() + static_cast<int64_t>(*invalid), kInvalidEncoding,
      Format(
          ": the bytes are not valid {}. Set encoding to the one that the file was saved in, such as 'windows-1252'.",
          options_->encoding.value_or("UTF-8")));
}

}  // namespace lakeload
