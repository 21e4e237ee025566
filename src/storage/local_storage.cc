#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "storage/path.h"
#include "storage/storage.h"
#include "storage/temporary_file.h"

namespace lakeload {
namespace {

Failure SystemFailure(std::string_view action, std::string_view path, int code = errno) {
  const std::string what = Format("Cannot {} {}: {}.", action, path, std::generic_category().message(code));
  switch (code) {
    case ENOENT: return Fail(kPathNotFound, "{}", what);
    case EEXIST: return Fail("PATH_ALREADY_EXISTS", "{}", what);
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return Fail("DISK_FULL", "{} Free some space and run the statement again.", what);
    default: return Fail("IO_ERROR", "{}", what);
  }
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

Result<Descriptor> OpenDescriptor(const std::string& path, int flags) {
  const int number = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number < 0) return SystemFailure((flags & O_CREAT) != 0 ? "create" : "open", path);
  return Descriptor(number);
}

// As fstatat, but with the time of birth.
bool StatAt(int folder, const char* name, int flags, struct statx& status) {
  return statx(folder, name, flags, STATX_BASIC_STATS | STATX_BTIME, &status) == 0;
}

int64_t Nanos(const statx_timestamp& time) {
  return static_cast<int64_t>((static_cast<uint64_t>(time.tv_sec) * 1'000'000'000) + time.tv_nsec);
}

FileInfo Describe(std::string path, const struct statx& status) {
  const bool is_folder = S_ISDIR(status.stx_mode);
  return {.path = std::move(path),
          .size = is_folder ? 0 : static_cast<int64_t>(status.stx_size),
          .modified_micros = (status.stx_mtime.tv_sec * 1'000'000) + (status.stx_mtime.tv_nsec / 1000),
          .is_folder = is_folder,
          .inode = {.number = status.stx_ino,
                    .born_nanos = (status.stx_mask & STATX_BTIME) != 0 ? Nanos(status.stx_btime) : 0,
                    .changed_nanos = Nanos(status.stx_ctime)}};
}

// Leaves `entry` as it is for a name that is gone, or is neither a file nor a folder.
Status Inspect(const Descriptor& descriptor, const std::string& folder, const std::string& name, FileInfo& entry) {
  struct statx status{};
  bool found = StatAt(descriptor.get(), name.c_str(), AT_SYMLINK_NOFOLLOW, status);
  const bool is_link = found && S_ISLNK(status.stx_mode);
  if (is_link) found = StatAt(descriptor.get(), name.c_str(), 0, status);
  if (!found && errno != ENOENT && errno != ELOOP) return SystemFailure("inspect", JoinPath(folder, name));
  if (!found || (!S_ISREG(status.stx_mode) && !S_ISDIR(status.stx_mode))) return {};
  entry = Describe(JoinPath(folder, name), status);
  entry.is_link = is_link;
  return {};
}

// A name is durable only once the folder that holds it is synced.
Status SyncName(std::string_view path) {
  const std::string folder(ParentPath(path));
  const Descriptor descriptor = TRY(OpenDescriptor(folder, O_RDONLY | O_DIRECTORY));
  if (fsync(descriptor.get()) != 0) return SystemFailure("sync", folder);
  return {};
}

Status MakeFolders(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    if (!S_ISDIR(status.st_mode)) return SystemFailure("create the folder", path, ENOTDIR);
    return {};
  }
  if (errno != ENOENT || path.empty()) return SystemFailure("create the folder", path);
  TRY(MakeFolders(std::string(ParentPath(path))));
  if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) return SystemFailure("create the folder", path);
  return SyncName(path);
}

Result<size_t> ReadFully(const Descriptor& descriptor, int64_t offset, std::span<char> into, std::string_view path) {
  size_t filled = 0;
  while (filled < into.size()) {
    const ssize_t count =
        pread(descriptor.get(), into.data() + filled, into.size() - filled, offset + static_cast<int64_t>(filled));
    if (count == 0) break;
    if (count > 0) {
      filled += static_cast<size_t>(count);
    } else if (errno != EINTR) {
      return SystemFailure("read", path);
    }
  }
  return filled;
}

Status WriteFully(const Descriptor& descriptor, std::string_view bytes, std::string_view path) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor.get(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno != EINTR) {
      return SystemFailure("write", path);
    }
  }
  return {};
}

class UnlinkedFile final : public TemporaryFile {
 public:
  UnlinkedFile(Descriptor descriptor, std::string name) : descriptor_(std::move(descriptor)), name_(std::move(name)) {}

  Status Append(std::string_view bytes) override { return WriteFully(descriptor_, bytes, name_); }
  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override {
    return ReadFully(descriptor_, offset, into, name_);
  }

 private:
  Descriptor descriptor_;
  std::string name_;
};

class LocalInputFile final : public InputFile {
 public:
  LocalInputFile(Descriptor descriptor, FileInfo info) : descriptor_(std::move(descriptor)), info_(std::move(info)) {}

  [[nodiscard]] const FileInfo& info() const override { return info_; }

  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override {
    into = into.first(std::min(into.size(), static_cast<size_t>(std::max<int64_t>(info_.size - offset, 0))));
    return ReadFully(descriptor_, offset, into, info_.path);
  }

  Result<bool> HasChanged() override {
    struct statx status{};
    if (!StatAt(descriptor_.get(), "", AT_EMPTY_PATH, status)) return SystemFailure("inspect", info_.path);
    return !IsUnchanged(Describe({}, status), info_);
  }

  // The kernel grants a read lease only while no one has the file open for writing.
  std::optional<bool> IsOpenForWriting() override {
    // A writer that arrives during the lease raises a signal. The default one, SIGIO, would end this process.
    if (fcntl(descriptor_.get(), F_SETSIG, SIGURG) != 0) return std::nullopt;
    if (fcntl(descriptor_.get(), F_SETLEASE, F_RDLCK) == 0) {
      fcntl(descriptor_.get(), F_SETLEASE, F_UNLCK);
      return false;
    }
    // Network file systems give the same answer whenever they hold no delegation, so there it says nothing.
    if (errno == EAGAIN && !IsOnNetwork()) return true;
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool IsOnNetwork() const {
    struct statfs system{};
    if (fstatfs(descriptor_.get(), &system) != 0) return true;
    // Older kernel headers lack the last two.
    constexpr int64_t kCifsMagic = 0xFF534D42;
    constexpr int64_t kSmb2Magic = 0xFE534D42;
    return system.f_type == NFS_SUPER_MAGIC || system.f_type == kCifsMagic || system.f_type == kSmb2Magic;
  }

  Descriptor descriptor_;
  FileInfo info_;
};

class LocalOutputFile final : public OutputFile {
 public:
  static Result<std::unique_ptr<LocalOutputFile>> Create(const std::string& path) {
    TRY(MakeFolders(std::string(ParentPath(path))));
    return std::make_unique<LocalOutputFile>(TRY(OpenDescriptor(path, O_WRONLY | O_CREAT | O_EXCL)), path);
  }

  /// A hidden file in the folder of `path`, to be given that name when it is complete.
  static Result<std::unique_ptr<LocalOutputFile>> CreateDraftOf(const std::string& path) {
    return Create(JoinPath(ParentPath(path), "." + NewUuid() + ".tmp"));
  }

  LocalOutputFile(Descriptor descriptor, std::string path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}
  ~LocalOutputFile() override {
    if (!keep_) unlink(path_.c_str());
  }

  Status Append(std::string_view bytes) override {
    TRY(WriteFully(descriptor_, bytes, path_));
    size_ += std::ssize(bytes);
    // Starting write-back early keeps the final fsync short. That fsync reports any error.
    if (size_ - written_back_ >= kWriteBackBytes) {
      sync_file_range(descriptor_.get(), written_back_, size_ - written_back_, SYNC_FILE_RANGE_WRITE);
      written_back_ = size_;
    }
    return {};
  }

  Status Close() override {
    TRY(SyncContent());
    TRY(SyncName(path_));
    keep_ = true;
    return {};
  }

  /// Gives the content the name `path` too. The caller syncs that name.
  Result<bool> LinkIfAbsent(const std::string& path) {
    TRY(SyncContent());
    if (link(path_.c_str(), path.c_str()) == 0) return true;
    int code = errno;
    // NFS can report an error for a link that it made.
    struct stat status{};
    if (stat(path_.c_str(), &status) == 0 && status.st_nlink > 1) return true;
    // Some file systems have no hard links.
    if (code == EPERM || code == EOPNOTSUPP) {
      if (renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0) return true;
      code = errno;
    }
    if (code == EEXIST) return false;
    return SystemFailure("create", path, code);
  }

  Status RenameOver(const std::string& path) {
    TRY(SyncContent());
    if (rename(path_.c_str(), path.c_str()) != 0) return SystemFailure("create", path);
    return SyncName(path);
  }

 private:
  static constexpr int64_t kWriteBackBytes = 2 << 20;

  Status SyncContent() {
    if (fsync(descriptor_.get()) != 0) return SystemFailure("sync", path_);
    return {};
  }

  Descriptor descriptor_;
  std::string path_;
  int64_t size_ = 0;
  int64_t written_back_ = 0;
  bool keep_ = false;
};

class WholeOutputFile final : public OutputFile {
 public:
  WholeOutputFile(std::unique_ptr<LocalOutputFile> draft, std::string path, bool overwrite)
      : draft_(std::move(draft)), path_(std::move(path)), overwrite_(overwrite) {}

  Status Append(std::string_view bytes) override { return draft_->Append(bytes); }
  Status Close() override {
    if (overwrite_) return draft_->RenameOver(path_);
    if (!TRY(draft_->LinkIfAbsent(path_))) return SystemFailure("create", path_, EEXIST);
    return SyncName(path_);
  }

 private:
  std::unique_ptr<LocalOutputFile> draft_;
  std::string path_;
  bool overwrite_;
};

class PosixStorage final : public Storage {
 public:
  Result<std::string> Canonical(std::string_view location) override {
    if (location.empty() || location.contains('\0')) return Fail("INVALID_PATH", "{} is no path.", Quoted(location));
    if (location.starts_with("file:")) {
      location.remove_prefix(location.starts_with("file://localhost/") ? 16 : 5);
    } else if (const size_t colon = location.find(":/");
               colon != std::string_view::npos && colon < location.find('/')) {
      // Only the scheme is shown, as the rest of a URL can hold a secret.
      return Fail("UNSUPPORTED_STORAGE",
                  "Lakeload cannot reach {}: locations. Use a local path, a volume, or a URL such as s3://bucket/path.",
                  location.substr(0, colon));
    }
    std::error_code error;
    std::string path = std::filesystem::weakly_canonical(std::filesystem::absolute(location, error), error);
    if (error) return SystemFailure("resolve", location, error.value());
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    return path;
  }

  Result<std::optional<FileInfo>> Stat(const std::string& path) override {
    struct statx status{};
    if (StatAt(AT_FDCWD, path.c_str(), 0, status)) return Describe(path, status);
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    return SystemFailure("inspect", path);
  }

  Result<std::vector<FileInfo>> List(const std::string& folder) override {
    const std::vector<std::string> names = TRY(ListNames(folder, {}));
    const Descriptor descriptor = TRY(OpenDescriptor(folder, O_RDONLY | O_DIRECTORY));
    constexpr size_t kNamesPerThread = 256;
    std::vector<FileInfo> entries(names.size());
    std::vector<Status> outcomes((names.size() / kNamesPerThread) + 1);
    ParallelFor(outcomes.size(), [&](size_t part) {
      for (size_t i = part * kNamesPerThread;
           i < std::min(names.size(), (part + 1) * kNamesPerThread) && outcomes[part]; ++i)
        outcomes[part] = Inspect(descriptor, folder, names[i], entries[i]);
    });
    for (Status& outcome : outcomes) TRY(std::move(outcome));
    std::erase_if(entries, [](const FileInfo& entry) { return entry.path.empty(); });
    return entries;
  }

  Result<std::vector<std::string>> ListNames(const std::string& folder, std::string_view from) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    if (!listing) return SystemFailure("list", folder);
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(listing.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != ".." && name >= from) names.emplace_back(name);
    }
    if (errno != 0) return SystemFailure("list", folder);
    std::ranges::sort(names);
    return names;
  }

  Result<std::unique_ptr<InputFile>> Open(const std::string& path) override {
    // Without O_NONBLOCK, opening a named pipe would hang.
    Descriptor descriptor = TRY(OpenDescriptor(path, O_RDONLY | O_NONBLOCK));
    struct statx status{};
    if (!StatAt(descriptor.get(), "", AT_EMPTY_PATH, status)) return SystemFailure("inspect", path);
    if (!S_ISREG(status.stx_mode)) return Fail("IO_ERROR", "Cannot read {}: it is not a regular file.", path);
    return std::make_unique<LocalInputFile>(std::move(descriptor), Describe(path, status));
  }

  Result<std::unique_ptr<OutputFile>> Create(const std::string& path) override { return LocalOutputFile::Create(path); }

  Result<PutOutcome> PutIfAbsent(const std::string& path, std::string_view bytes) override {
    const auto draft = TRY(LocalOutputFile::CreateDraftOf(path));
    TRY(draft->Append(bytes));
    if (!TRY(draft->LinkIfAbsent(path))) return PutOutcome::kAlreadyExists;
    return SyncName(path) ? PutOutcome::kCreated : PutOutcome::kUnknown;
  }

  Status Replace(const std::string& path, std::string_view bytes) override {
    const auto draft = TRY(LocalOutputFile::CreateDraftOf(path));
    TRY(draft->Append(bytes));
    return draft->RenameOver(path);
  }

  Result<std::unique_ptr<OutputFile>> CreateWhole(const std::string& path, bool overwrite) override {
    return std::make_unique<WholeOutputFile>(TRY(LocalOutputFile::CreateDraftOf(path)), path, overwrite);
  }

  Status CreateFolder(const std::string& path) override { return MakeFolders(path); }

  Status Delete(const std::string& path) override {
    if (remove(path.c_str()) != 0 && errno != ENOENT) return SystemFailure("delete", path);
    return {};
  }

  // No call unlinks on a condition. So the file is first taken from under its name, where it can no longer be swapped
  // for another or be opened, and is put back if it turns out to have changed.
  Result<bool> DeleteIfUnchanged(const FileInfo& file) override {
    const std::unique_ptr<InputFile> input = TRY(IfFound(Open(file.path))).value_or(nullptr);
    if (!input || !IsUnchanged(input->info(), file) || input->IsOpenForWriting() == true) return false;
    const std::string aside = JoinPath(ParentPath(file.path), "." + NewUuid() + ".tmp");
    if (rename(file.path.c_str(), aside.c_str()) != 0)
      return errno == ENOENT ? Result<bool>(false) : SystemFailure("delete", file.path);
    const std::optional<FileInfo> taken = Stat(aside).value_or(std::nullopt);
    if (taken && taken->inode.number == file.inode.number && taken->size == file.size &&
        taken->modified_micros == file.modified_micros && input->IsOpenForWriting() != true)
      return Delete(aside).transform([] { return true; });
    // Should a third file have the name by now, this one gets a name beside it.
    const std::string beside = JoinPath(ParentPath(file.path), Format("{}-{}", NewUuid(), FileName(file.path)));
    if (rename(aside.c_str(), (TRY(Stat(file.path)) ? beside : file.path).c_str()) != 0)
      return SystemFailure("put back", aside);
    return false;
  }

  Status DeleteTree(const std::string& path) override {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (error) return SystemFailure("delete", path, error.value());
    return {};
  }
};

}  // namespace

Result<std::unique_ptr<TemporaryFile>> TemporaryFile::Create() {
  const char* const stated = std::getenv("TMPDIR");
  const std::string folder = stated != nullptr && *stated != '\0' ? stated : P_tmpdir;
  const std::string name = Format("a temporary file in {} (TMPDIR names another folder)", folder);
  std::string path = JoinPath(folder, "lakeload-XXXXXX");
  Descriptor descriptor(mkostemp(path.data(), O_CLOEXEC));
  if (descriptor.get() < 0) return SystemFailure("create", name);
  unlink(path.c_str());
  return std::make_unique<UnlinkedFile>(std::move(descriptor), name);
}

Storage& LocalStorage() {
  static PosixStorage storage;
  return storage;
}

}  // namespace lakeload
