#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"

namespace lakeload {

/// The class of the error for a file or folder that does not exist.
inline constexpr ErrorClass kPathNotFound{"PATH_NOT_FOUND", ErrorKind::kPathNotFound};

/// Turns that error into nothing.
template <typename T>
Result<std::optional<T>> IfFound(Result<T> result) {
  if (FailedWith(result, ErrorKind::kPathNotFound)) return std::nullopt;
  return result;
}

/// What a disk knows of a file besides its size and time. Each is 0 where it is unknown, as in a bucket.
struct Inode {
  uint64_t number = 0;
  /// Tells a file from an earlier one that had its number.
  int64_t born_nanos = 0;
  /// Moves with every write and rename, and no program can set it.
  int64_t changed_nanos = 0;

  bool operator==(const Inode&) const = default;
};

struct FileInfo {
  std::string path;
  int64_t size = 0;
  int64_t modified_micros = 0;
  bool is_folder = false;
  /// The entry is a link, and the other fields describe its target.
  bool is_link = false;
  /// Of an object in a bucket, which never changes under one version. Empty for a file on a disk.
  std::string version;
  Inode inode;
  /// An object that a writer may still be adding to, such as an append blob.
  bool may_grow = false;
};

/// An open file, pinned to the one that had the name when it was opened. Thread-safe.
class InputFile {
 public:
  virtual ~InputFile() = default;

  /// As it was when opened.
  [[nodiscard]] virtual const FileInfo& info() const = 0;
  /// Fills `into`, unless the file ends first, and returns the number of bytes read.
  virtual Result<size_t> ReadAt(int64_t offset, std::span<char> into) = 0;
  /// A hint that these bytes are about to be read in order.
  virtual void WillRead(int64_t /*begin*/, int64_t /*end*/) {}
  /// Whether the content was written to since the file was opened.
  virtual Result<bool> HasChanged() = 0;
  /// Whether some process has the file open for writing; nothing where the store cannot tell.
  virtual std::optional<bool> IsOpenForWriting() = 0;
};

/// A new file. One that is destroyed before Close succeeds is deleted.
class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual Status Append(std::string_view bytes) = 0;
  /// Once this succeeds, the content and the name survive a power loss.
  virtual Status Close() = 0;
};

enum class PutOutcome : uint8_t {
  kCreated,
  kAlreadyExists,
  /// The file may or may not exist, now or after a power loss.
  kUnknown,
};

/// The one door to files. Paths are absolute or URLs, with `/` and no trailing one. Writes create missing folders.
/// Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;

  /// The one spelling of a location: absolute, without `file:`, `.`, `..` or links. It need not exist.
  virtual Result<std::string> Canonical(std::string_view location) = 0;
  /// Nothing if the path does not exist.
  virtual Result<std::optional<FileInfo>> Stat(const std::string& path) = 0;
  /// The files and folders directly inside `folder`, sorted by name.
  virtual Result<std::vector<FileInfo>> List(const std::string& folder) = 0;
  /// The sorted names in `folder` that are not less than `from`. Much cheaper than List.
  virtual Result<std::vector<std::string>> ListNames(const std::string& folder, std::string_view from) = 0;

  virtual Result<std::unique_ptr<InputFile>> Open(const std::string& path) = 0;
  /// As Open, but a file with a version is pinned to that, without a request.
  virtual Result<std::unique_ptr<InputFile>> OpenListed(const FileInfo& file) { return Open(file.path); }
  /// An empty file that lasts as long as the result, which is never written or closed.
  virtual Result<std::unique_ptr<OutputFile>> Hold(const std::string& path) { return Create(path); }
  /// For names that no one else can choose: the file may be seen before it is complete. Fails if it exists.
  virtual Result<std::unique_ptr<OutputFile>> Create(const std::string& path) = 0;
  /// Makes the whole file appear at once and durably, unless the name is taken. After an error it was not created.
  virtual Result<PutOutcome> PutIfAbsent(const std::string& path, std::string_view bytes) = 0;
  /// Makes the whole file appear at once and durably, in place of any other.
  virtual Status Replace(const std::string& path, std::string_view bytes) = 0;
  /// A file of any size that appears at once, on Close. Fails with PATH_ALREADY_EXISTS unless `overwrite` allows it.
  virtual Result<std::unique_ptr<OutputFile>> CreateWhole(const std::string& path, bool overwrite) = 0;
  /// Through CreateWhole.
  Status Copy(const std::string& from, const std::string& to, bool overwrite);

  virtual Status CreateFolder(const std::string& path) = 0;
  /// Deletes a file or an empty folder. A missing one is no error.
  virtual Status Delete(const std::string& path) = 0;
  /// Deletes the file only if it is still the one described, with nothing written to it since. Returns whether it did.
  /// By default it looks and then deletes, which leaves a moment between.
  virtual Result<bool> DeleteIfUnchanged(const FileInfo& file);
  /// Deletes a folder with all that is in it, without following links. A missing one is no error.
  virtual Status DeleteTree(const std::string& path) = 0;
};

/// Whether two descriptions, each a FileInfo or the like, are of one file with nothing written to it between them.
bool IsUnchanged(const auto& one, const auto& other) {
  return one.size == other.size && one.modified_micros == other.modified_micros && one.version == other.version &&
         one.inode.changed_nanos == other.inode.changed_nanos;
}

Storage& LocalStorage();

/// The outside world, which tests replace.
struct Env {
  Storage& storage;
  Clock& clock;
};

Result<std::string> ReadWholeFile(Storage& storage, const std::string& path);

}  // namespace lakeload
