#pragma once

#include <functional>
#include <memory>
#include <string>

#include "storage/storage.h"
#include "storage/temporary_file.h"

namespace lakeload {

/// Bytes that are appended and then read as a file. All but the last few MB lie in a temporary file.
class Spool final : public InputFile {
 public:
  Status Append(std::string_view bytes);
  /// At most the first `most` bytes.
  Result<std::string> Start(size_t most);
  /// All bytes in order. Each block but the last has a multiple of `unit` bytes.
  Status EachBlock(const std::function<Status(std::string_view)>& visit, size_t unit = 1);

  [[nodiscard]] const FileInfo& info() const override { return info_; }
  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override;
  Result<bool> HasChanged() override { return false; }
  std::optional<bool> IsOpenForWriting() override { return false; }

 private:
  FileInfo info_{"the reply"};
  std::unique_ptr<TemporaryFile> head_;
  std::string tail_;
};

}  // namespace lakeload
