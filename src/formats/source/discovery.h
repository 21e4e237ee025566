#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <memory>
#include "base/monitor.h"
#include "formats/file_part.h"
#include "formats/options.h"
#include "storage/storage.h"

namespace lakeload {

/// Which files a statement names.
struct SourceSelection {
  /// A canonical file or folder, or a glob, and the same as users see it.
  std::string root;
  std::string shown_root;
  /// Relative to the root.
  std::vector<std::string> files;
  std::optional<std::string> pattern;
  /// Canonical folders that are passed over where they lie below the root.
  std::vector<std::string> excluded;
  /// Told of each file and folder that is passed over.
  std::function<void(std::string shown, std::string_view reason)> on_skip;
  /// Files for which this is false are left out.
  std::function<bool(const FileInfo& file, std::string_view relative)> is_wanted;
  /// Told of each folder before it is listed, by its path through the root.
  std::function<Status(const std::string& path)> on_folder;
  /// In place of a listing: only these files and folders, by their paths through the root. They need not exist.
  std::optional<std::vector<std::string>> arrivals;
};

/// How the read of a file goes together with what a table has of it already.
struct Sequel {
  /// Parts that the table has, which are passed over.
  std::vector<FilePart> loaded_parts;
  /// Parts whose rows are being replaced, which are read whatever the options select.
  std::vector<FilePart> replaced_parts;
  /// The records before this offset are loaded.
  int64_t loaded_bytes = 0;
  /// For a file that may grow while it is read: where the read ends, and the share in the fingerprint of the
  /// blocks that it reads.
  std::optional<int64_t> end;
  uint64_t fingerprint = 0;

  bool operator==(const Sequel&) const = default;
};

struct SourceFile {
  /// Canonical.
  std::string path;
  /// `_metadata.file_path`.
  std::string shown;
  int64_t size = 0;
  int64_t modified_micros = 0;
  /// From the `name=value` folders between the root and the file. Nothing stands for NULL.
  std::vector<std::pair<std::string, std::optional<std::string>>> folder_values;
  /// Where in `shown` its path below the root starts.
  size_t relative_start = 0;
  /// As in FileInfo.
  std::string version;
  Inode inode;
  bool may_grow = false;
  /// Null for most, which are read whole. It is shared, as a load may hold a million files.
  std::shared_ptr<const Sequel> sequel;

  /// Its sequel, if the read has to end where that says.
  [[nodiscard]] const Sequel* pinned() const { return sequel && sequel->end ? sequel.get() : nullptr; }
  [[nodiscard]] FileInfo info() const {
    return {.path = path,
            .size = size,
            .modified_micros = modified_micros,
            .version = version,
            .inode = inode,
            .may_grow = may_grow};
  }
};

/// The files to read, each once, sorted by path. A missing root is an error, and a pattern without matches a notice.
Result<std::vector<SourceFile>> Discover(Storage& storage, const SourceSelection& selection, const ReadOptions& options,
                                         const Monitor& monitor);

std::vector<const SourceFile*> AddressesOf(std::span<const SourceFile> files);

inline constexpr size_t kMostNamedFiles = 5;

/// One notice, with the first few names, if there are any.
void NoticeFiles(const Monitor& monitor, std::vector<std::string> names, std::string_view what);

}  // namespace lakeload
