#pragma once

#include "storage/storage.h"

namespace lakeload {

/// Passes every call on to another file, which must outlive its use. A base for files that add something to one.
class FileView : public InputFile {
 public:
  explicit FileView(InputFile& file) : file_(file) {}

  [[nodiscard]] const FileInfo& info() const override { return file_.info(); }
  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override { return file_.ReadAt(offset, into); }
  void WillRead(int64_t begin, int64_t end) override { file_.WillRead(begin, end); }
  Result<bool> HasChanged() override { return file_.HasChanged(); }
  std::optional<bool> IsOpenForWriting() override { return file_.IsOpenForWriting(); }

 private:
  InputFile& file_;
};

}  // namespace lakeload
