#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/container/archive.h"

namespace lakeload {

/// What a file holds, once any compression is taken off.
class Content {
 public:
  enum class Kind : uint8_t {
    /// For a format's reader to judge.
    kOther,
    kTar,
    kZip,
    /// A zip that is one document of Office, as `.xlsx` is.
    kOffice,
    /// The binary form of `.xls`, which also wraps an `.xlsx` that has a password.
    kOldOffice,
    kOpenDocument,
  };

  /// Whether the file is compressed or a zip or tar, so that it cannot be entered in the middle.
  static Result<bool> IsPacked(InputFile& file);
  /// The file must outlive the result. With `as_text`, the caller reads it only through OpenText.
  static Result<Content> Of(InputFile& file, bool as_text);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_archive() const { return kind_ == Kind::kTar || kind_ == Kind::kZip; }
  [[nodiscard]] bool is_compressed() const { return is_compressed_; }
  /// The first few hundred bytes.
  [[nodiscard]] std::string_view head() const { return head_; }
  [[nodiscard]] InputFile& file() const { return *file_; }
  /// Only if it is one.
  [[nodiscard]] Result<std::unique_ptr<Archive>> OpenArchive() const;

 private:
  explicit Content(InputFile& file) : file_(&file) {}

  Status Unwrap(bool as_text);

  InputFile* file_;
  Kind kind_ = Kind::kOther;
  bool is_compressed_ = false;
  std::string head_;
  // What stands between the file that was given and `file_`.
  std::vector<std::unique_ptr<InputFile>> layers_;
  std::vector<std::unique_ptr<ByteStream>> streams_;
};

}  // namespace lakeload
