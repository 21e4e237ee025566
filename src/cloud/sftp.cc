#include "cloud/sftp.h"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "base/text.h"
#include "cloud/sftp_session.h"
#include "storage/file_view.h"
#include "storage/path.h"

namespace lakeload {
namespace {

// Servers limit the logins of one user.
constexpr size_t kMostSessions = 4;
constexpr size_t kLongestPath = 4096;
constexpr int64_t kSecondMicros = 1'000'000;

using Attributes = LIBSSH2_SFTP_ATTRIBUTES;

struct CloseHandle {
  void operator()(LIBSSH2_SFTP_HANDLE* handle) const { libssh2_sftp_close_handle(handle); }
};
using Handle = std::unique_ptr<LIBSSH2_SFTP_HANDLE, CloseHandle>;

bool HasType(const Attributes& attributes, unsigned type) {
  return (attributes.flags & LIBSSH2_SFTP_ATTR_PERMISSIONS) != 0 &&
         (attributes.permissions & LIBSSH2_SFTP_S_IFMT) == type;
}

// Reading a pipe or a device might never end.
bool IsSpecial(const Attributes& attributes) {
  return HasType(attributes, LIBSSH2_SFTP_S_IFIFO) || HasType(attributes, LIBSSH2_SFTP_S_IFCHR) ||
         HasType(attributes, LIBSSH2_SFTP_S_IFBLK) || HasType(attributes, LIBSSH2_SFTP_S_IFSOCK);
}

Result<FileInfo> InfoOf(const std::string& key, const Attributes& attributes) {
  if (HasType(attributes, LIBSSH2_SFTP_S_IFDIR)) return FileInfo{.path = key, .is_folder = true};
  if ((attributes.flags & LIBSSH2_SFTP_ATTR_SIZE) == 0 || attributes.filesize > INT64_MAX)
    return Fail("IO_ERROR", "the server does not tell the size of {}", Quoted(key));
  return FileInfo{.path = key,
                  .size = static_cast<int64_t>(attributes.filesize),
                  .modified_micros = static_cast<int64_t>(attributes.mtime) * kSecondMicros,
                  .version = Format("{}-{}", attributes.filesize, attributes.mtime),
                  .may_grow = true};
}

Result<Attributes> StatOf(SftpSession& session, const std::string& key) {
  const std::string path = "/" + key;
  Attributes attributes{};
  if (libssh2_sftp_stat_ex(session.sftp(), path.c_str(), path.size(), LIBSSH2_SFTP_STAT, &attributes) != 0)
    return session.LastFailure();
  return attributes;
}

Result<std::string> RealPathOf(SftpSession& session, const std::string& key) {
  const std::string path = "/" + key;
  std::string real(kLongestPath, '\0');
  const int size = libssh2_sftp_symlink_ex(session.sftp(), path.c_str(), path.size(), real.data(), real.size(),
                                           LIBSSH2_SFTP_REALPATH);
  if (size < 0) return session.LastFailure();
  return real.substr(0, size);
}

Result<Handle> OpenHandle(SftpSession& session, const std::string& key, int kind) {
  const std::string path = "/" + key;
  Handle handle(libssh2_sftp_open_ex(session.sftp(), path.c_str(), path.size(), LIBSSH2_FXF_READ, 0, kind));
  if (!handle) return session.LastFailure();
  return handle;
}

// Nothing for a link to a folder, or to a file below the link's own folder: those files would load twice.
Result<std::optional<Attributes>> Follow(SftpSession& session, const std::string& folder, const std::string& key) {
  const std::optional<Attributes> target = TRY(IfFound(StatOf(session, key)));
  if (!target || HasType(*target, LIBSSH2_SFTP_S_IFDIR)) return std::nullopt;
  const std::string real = TRY(RealPathOf(session, key));
  if (IsWithin(real, TRY(RealPathOf(session, folder)))) return std::nullopt;
  return target;
}

Result<ObjectPage> ListFolder(SftpSession& session, const ListRequest& request) {
  const std::string folder = request.prefix.substr(0, request.prefix.size() - 1);
  const std::optional<Handle> handle = TRY(IfFound(OpenHandle(session, folder, LIBSSH2_SFTP_OPENDIR)));
  ObjectPage page;
  std::string buffer(kLongestPath, '\0');
  while (handle) {
    Attributes listed{};
    const int size = libssh2_sftp_readdir(handle->get(), buffer.data(), buffer.size(), &listed);
    if (size < 0) return session.LastFailure();
    if (size == 0) break;
    const std::string name = buffer.substr(0, size);
    if (name == "." || name == ".." || name.contains('/')) continue;
    const std::string key = request.prefix + name;
    const std::optional<Attributes> attributes =
        HasType(listed, LIBSSH2_SFTP_S_IFLNK) ? TRY(Follow(session, folder, key)) : listed;
    if (!attributes || IsSpecial(*attributes)) continue;
    page.entries.push_back(TRY(InfoOf(HasType(*attributes, LIBSSH2_SFTP_S_IFDIR) ? key + '/' : key, *attributes)));
  }
  return page;
}

Status ReadRange(SftpSession& session, const std::string& key, const std::string& version, int64_t offset,
                 std::span<char> into) {
  constexpr size_t kLeastCallBytes = 32 << 10;
  const Handle handle = TRY(OpenHandle(session, key, LIBSSH2_SFTP_OPENFILE));
  libssh2_sftp_seek64(handle.get(), offset);
  while (!into.empty()) {
    // libssh2 keeps requests for four times a call's size under way. So all of the range is, and little after it.
    const size_t wanted = std::min(into.size(), std::max(into.size() / 4, kLeastCallBytes));
    const ssize_t size = libssh2_sftp_read(handle.get(), into.data(), wanted);
    if (size < 0) return session.LastFailure();
    if (size == 0) break;
    into = into.subspan(size);
  }
  if (!into.empty() || TRY(InfoOf(key, TRY(StatOf(session, key)))).version != version)
    return Fail(kConditionFailed, "it has changed");
  return {};
}

class SftpStore final : public ObjectStore {
 public:
  explicit SftpStore(SftpSettings settings) : settings_(std::move(settings)) {}

  Result<FileInfo> Head(const std::string& key) override {
    return InSession([&](SftpSession& session) -> Result<FileInfo> {
      const Attributes attributes = TRY(StatOf(session, key));
      if (IsSpecial(attributes)) return Fail("IO_ERROR", "it is no ordinary file");
      return InfoOf(key, attributes);
    });
  }

  Result<ObjectPage> List(const ListRequest& request) override {
    return InSession([&](SftpSession& session) { return ListFolder(session, request); });
  }

  Result<std::string> Get(const std::string& key, const std::string& version, int64_t offset, int64_t size,
                          std::string room) override {
    room.resize(size);
    TRY(InSession([&](SftpSession& session) { return ReadRange(session, key, version, offset, room); }));
    return room;
  }

  Status Put(const std::string&, std::string_view, bool) override { return SftpIsReadOnly(); }
  Result<std::unique_ptr<Upload>> StartUpload(const std::string&, bool) override { return SftpIsReadOnly(); }
  Status Delete(const std::string&, const std::string&) override { return SftpIsReadOnly(); }
  [[nodiscard]] bool is_vendors() const override { return true; }

 private:
  template <typename Use>
  auto InSession(Use use) -> decltype(use(std::declval<SftpSession&>())) {
    std::unique_ptr<SftpSession> session = TRY(Take());
    auto result = use(*session);
    if (FailedWith(result, ErrorKind::kUnavailable)) session.reset();
    const std::scoped_lock lock(mutex_);
    if (session) {
      idle_.push_back(std::move(session));
    } else {
      --sessions_;
    }
    changed_.notify_all();
    return result;
  }

  // One login at a time, and none after a refusal, so that a wrong password does not lock the account.
  Result<std::unique_ptr<SftpSession>> Take() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock,
                    [&] { return refusal_ || !idle_.empty() || (!is_logging_in_ && sessions_ < most_sessions_); });
      if (refusal_) return Failure(*refusal_);
      if (!idle_.empty()) break;
      is_logging_in_ = true;
      lock.unlock();
      Result<std::unique_ptr<SftpSession>> opened = SftpSession::Open(settings_);
      lock.lock();
      is_logging_in_ = false;
      changed_.notify_all();
      if (opened) {
        ++sessions_;
        has_answered_ = true;
        return opened;
      }
      const Error& error = opened.error();
      if (sessions_ > 0) {
        most_sessions_ = sessions_;
      } else if (error.kind != ErrorKind::kUnavailable) {
        refusal_ = error;
      } else if (!has_answered_) {
        refusal_ = Fail("SFTP_UNAVAILABLE", "{}. Check the host, the port and the network", error.message).error();
      } else {
        return opened;
      }
    }
    std::unique_ptr<SftpSession> session = std::move(idle_.back());
    idle_.pop_back();
    return session;
  }

  SftpSettings settings_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::unique_ptr<SftpSession>> idle_;
  // With those in use.
  size_t sessions_ = 0;
  size_t most_sessions_ = kMostSessions;
  bool is_logging_in_ = false;
  bool has_answered_ = false;
  std::optional<Error> refusal_;
};

class SftpFile final : public FileView {
 public:
  SftpFile(std::unique_ptr<InputFile> file, int64_t settle_micros, Clock& clock)
      : FileView(*file), file_(std::move(file)), settle_micros_(settle_micros), clock_(clock) {}

  std::optional<bool> IsOpenForWriting() override {
    // A time that lies further ahead was set on purpose, or by a clock that waiting would not catch up with.
    constexpr int64_t kMostAheadMicros = 3600 * kSecondMicros;
    const int64_t age = clock_.NowMicros() - info().modified_micros;
    return settle_micros_ > 0 && age > -kMostAheadMicros && age < settle_micros_;
  }

 private:
  std::unique_ptr<InputFile> file_;
  int64_t settle_micros_;
  Clock& clock_;
};

}  // namespace

Result<std::unique_ptr<ObjectStore>> OpenSftp(const CloudAccess& access) {
  if (access.sftp.empty())
    return Fail("UNSUPPORTED_STORAGE", "An SFTP server can only be a source, and is reached through its connection.");
  return std::make_unique<SftpStore>(TRY(SftpSettings::Of(access.sftp)));
}

std::unique_ptr<InputFile> AsSftpFile(std::unique_ptr<InputFile> file, const CloudAccess& access, Clock& clock) {
  const int64_t seconds = SftpSettings::Of(access.sftp).value_or(SftpSettings()).settle_seconds;
  return std::make_unique<SftpFile>(std::move(file), seconds * kSecondMicros, clock);
}

}  // namespace lakeload
