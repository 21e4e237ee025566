#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <unordered_map>

#include "storage/file_events.h"
#include "storage/path.h"

namespace lakeload {
namespace {

Failure WatchFailure(std::string_view what) {
  const bool is_limit = errno == ENOSPC || errno == EMFILE;
  return Fail("IO_ERROR", "Cannot watch {}: {}. Set useNotifications to 'false'{}.", what,
              is_limit ? "the system's limit is reached" : std::generic_category().message(errno),
              is_limit ? ", or raise fs.inotify.max_user_watches and max_user_instances" : "");
}

class Inotify final : public FileEvents {
 public:
  explicit Inotify(int descriptor) : descriptor_(descriptor) {}
  Inotify(const Inotify&) = delete;
  Inotify& operator=(const Inotify&) = delete;
  ~Inotify() override { close(descriptor_); }

  Status Watch(const std::string& folder) override {
    constexpr uint32_t kEvents = IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_DELETE_SELF | IN_MOVE_SELF;
    const int watch = inotify_add_watch(descriptor_, folder.c_str(), kEvents);
    if (watch >= 0) folders_[watch] = folder;
    return watch >= 0 || errno == ENOENT ? Status() : WatchFailure(folder);
  }

  Result<Arrivals> Take() override {
    Arrivals arrivals;
    std::array<char, 64 << 10> buffer{};
    // A writer that never pauses must not keep the stream from loading.
    for (int round = 0; round < 64; ++round) {
      const ssize_t size = read(descriptor_, buffer.data(), buffer.size());
      if (size < 0 && errno != EAGAIN && errno != EINTR) return WatchFailure("the source");
      if (size <= 0) break;
      for (const char* next = buffer.data(); next < buffer.data() + size;) {
        inotify_event event{};
        std::memcpy(&event, next, sizeof(event));
        Note(event, event.len > 0 ? next + sizeof(event) : "", arrivals);
        next += sizeof(event) + event.len;
      }
    }
    return arrivals;
  }

  Status Wait(int64_t micros) override {
    pollfd wanted{.fd = descriptor_, .events = POLLIN};
    return poll(&wanted, 1, static_cast<int>(micros / 1000)) >= 0 || errno == EINTR ? Status()
                                                                                    : WatchFailure("the source");
  }

 private:
  void Note(const inotify_event& event, std::string_view name, Arrivals& arrivals) {
    const auto folder = folders_.find(event.wd);
    if (!name.empty() && folder != folders_.end()) {
      arrivals.paths.push_back(JoinPath(folder->second, name));
      return;
    }
    // An overflow; or a folder is gone or has moved, and no watch may tell when another takes its name.
    arrivals.is_incomplete = true;
    if ((event.mask & IN_IGNORED) != 0) folders_.erase(event.wd);
  }

  int descriptor_;
  std::unordered_map<int, std::string> folders_;
};

}  // namespace

Result<std::unique_ptr<FileEvents>> LocalFileEvents() {
  const int descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  if (descriptor < 0) return WatchFailure("the source");
  return std::make_unique<Inotify>(descriptor);
}

}  // namespace lakeload
