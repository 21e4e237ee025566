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

  /// For a spool of plain structs of one type.
  template <typename T>
  Status AppendItem(const T& item) {
    return Append({reinterpret_cast<const char*>(&item), sizeof(T)});
  }
  template <typename T>
  Status EachItem(const std::function<Status(const T&)>& visit) {
    const auto visit_block = [&](std::string_view block) -> Status {
      for (T item; !block.empty(); block.remove_prefix(sizeof(T))) {
        block.copy(reinterpret_cast<char*>(&item), sizeof(T));
        TRY(visit(item));
      }
      return {};
    };
    return EachBlock(visit_block, sizeof(T));
  }

  [[nodiscard]] int64_t size() const { return info_.size; }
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
