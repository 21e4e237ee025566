#pragma once

#include <memory>
#include <optional>
#include <string>

#include "formats/byte_stream.h"
#include "formats/decompressor.h"

namespace lakeload {

enum class ArchiveKind : uint8_t { kTar, kZip };

/// The outermost layer around a file's content. At most one field is set.
struct Packing {
  std::optional<Compression> compression;
  std::optional<ArchiveKind> archive;
};

/// What libarchive makes of a file's first bytes. `name` is for errors.
Result<Packing> IdentifyPacking(std::unique_ptr<ByteStream> bytes, const std::string& name);

/// Goes through a zip or tar archive with libarchive. Read gives the content of the current member.
class Archive : public ByteStream {
 public:
  struct Member {
    /// As the archive spells it.
    std::string path;
    int64_t size = 0;
    bool is_link = false;
    bool is_encrypted = false;
  };

  /// The file must outlive its use. Errors say that it cannot be read as `what`.
  static Result<std::unique_ptr<Archive>> OpenZip(InputFile& file, std::string_view what = "a zip archive");
  static Result<std::unique_ptr<Archive>> OpenTar(std::unique_ptr<ByteStream> bytes, const std::string& name);

  /// The next file or link. Nothing at the end.
  virtual Result<std::optional<Member>> Next() = 0;
};

}  // namespace lakeload
