#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <map>
#include <mutex>

#include "cloud/bucket.h"

namespace lakeload {
namespace {

constexpr int64_t kFirstPartBytes = 256 << 10;
constexpr int64_t kMostPartBytes = 4 << 20;
constexpr int64_t kMostAheadBytes = 4 * kMostPartBytes;
constexpr int64_t kMostHeldBytes = 8 * kMostPartBytes;

// Several readers may each go in order through a stretch of their own, as those of Parquet's columns do. A part that
// follows another is twice its size, and makes the next ones be fetched too.
class ObjectInput final : public InputFile {
 public:
  ObjectInput(std::shared_ptr<Bucket> bucket, FileInfo info) : bucket_(std::move(bucket)), info_(std::move(info)) {}

  [[nodiscard]] const FileInfo& info() const override { return info_; }
  Result<bool> HasChanged() override {
    // Any other object was complete under its version, whatever has happened to its name since.
    if (has_changed_ || !info_.may_grow) return has_changed_.load();
    const std::optional<FileInfo> now = TRY(IfFound(bucket_->Head(info_.path)));
    return !now || !IsUnchanged(*now, info_);
  }
  std::optional<bool> IsOpenForWriting() override { return std::nullopt; }

  void WillRead(int64_t begin, int64_t end) override {
    const std::scoped_lock lock(mutex_);
    wanted_end_ = std::min(end, info_.size);
    FetchAhead(begin, kMostPartBytes, kMostAheadBytes);
  }

  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override {
    const int64_t end = std::min(offset + std::ssize(into), info_.size);
    int64_t next = offset;
    while (next < end) {
      const auto [start, fetch] = PartAt(next, end - next);
      const Result<std::string>& bytes = fetch.get();
      if (!bytes) return Failed(bytes.error());
      const int64_t count = std::min(end, start + std::ssize(*bytes)) - next;
      std::memcpy(into.data() + (next - offset), bytes->data() + (next - start), static_cast<size_t>(count));
      next += count;
    }
    return static_cast<size_t>(next - offset);
  }

 private:
  using Fetch = std::shared_future<Result<std::string>>;

  struct Part {
    int64_t size = 0;
    Fetch fetch;
    int64_t last_use = 0;
    bool is_ahead = false;
  };
  using Parts = std::map<int64_t, Part>;

  Failure Failed(const Error& error) {
    if (error.kind != ErrorKind::kConditionFailed && error.kind != ErrorKind::kPathNotFound) return Failure(error);
    has_changed_ = true;
    return Fail("FAILED_READ_FILE.FILE_CHANGED", "{} was replaced or deleted while it was read.", info_.path);
  }

  Parts::iterator Holding(int64_t offset) {
    auto part = parts_.upper_bound(offset);
    if (part == parts_.begin()) return parts_.end();
    --part;
    return offset < part->first + part->second.size ? part : parts_.end();
  }

  Parts::iterator Add(int64_t offset, int64_t size, bool is_ahead) {
    while (held_bytes_ > kMostHeldBytes) {
      const auto oldest = std::ranges::min_element(parts_, {}, [](const auto& part) { return part.second.last_use; });
      held_bytes_ -= oldest->second.size;
      if (oldest->second.is_ahead) ahead_bytes_ -= oldest->second.size;
      parts_.erase(oldest);
    }
    const auto next = parts_.upper_bound(offset);
    size = std::min(size, (next == parts_.end() ? info_.size : next->first) - offset);
    held_bytes_ += size;
    if (is_ahead) ahead_bytes_ += size;
    // On this thread, whose allocator has the memory of the parts before.
    std::string room;
    room.reserve(static_cast<size_t>(size));
    auto get = [this, offset, size, room = std::move(room)] mutable {
      return bucket_->Get(info_, offset, size, std::move(room));
    };
    return parts_
        .emplace(offset, Part{size, std::async(is_ahead ? std::launch::async : std::launch::deferred, std::move(get)),
                              ++uses_, is_ahead})
        .first;
  }

  void FetchAhead(int64_t offset, int64_t part_bytes, int64_t bytes) {
    for (const int64_t end = std::min(offset + bytes, wanted_end_); offset < end && ahead_bytes_ < kMostAheadBytes;) {
      auto part = Holding(offset);
      if (part == parts_.end()) part = Add(offset, part_bytes, true);
      offset = part->first + part->second.size;
    }
  }

  std::pair<int64_t, Fetch> PartAt(int64_t offset, int64_t wanted) {
    const std::scoped_lock lock(mutex_);
    auto found = Holding(offset);
    bool goes_on = false;
    if (found == parts_.end()) {
      const auto before = Holding(offset - 1);
      goes_on = before != parts_.end();
      const int64_t size = std::max({wanted, kFirstPartBytes, goes_on ? 2 * before->second.size : 0});
      // A small file is fetched whole, wherever its reader starts.
      found = info_.size <= 4 * kFirstPartBytes && parts_.empty() ? Add(0, info_.size, false)
                                                                  : Add(offset, std::min(size, kMostPartBytes), false);
    } else if (std::exchange(found->second.is_ahead, false)) {
      goes_on = true;
      ahead_bytes_ -= found->second.size;
    }
    found->second.last_use = ++uses_;
    const auto [start, part] = *found;
    const int64_t next_bytes = std::clamp(2 * part.size, kFirstPartBytes, kMostPartBytes);
    if (goes_on || wanted > part.size)
      FetchAhead(start + part.size, next_bytes, next_bytes < kMostPartBytes ? next_bytes : kMostAheadBytes);
    return {start, part.fetch};
  }

  std::shared_ptr<Bucket> bucket_;
  FileInfo info_;
  std::atomic<bool> has_changed_ = false;
  std::mutex mutex_;
  int64_t wanted_end_ = info_.size;
  int64_t held_bytes_ = 0;
  int64_t ahead_bytes_ = 0;
  int64_t uses_ = 0;
  // Last, as its end waits for the fetches, which use the rest.
  Parts parts_;
};

class ObjectOutput final : public OutputFile {
 public:
  ObjectOutput(std::shared_ptr<Bucket> bucket, std::string path, bool if_absent)
      : bucket_(std::move(bucket)), path_(std::move(path)), if_absent_(if_absent) {}

  Status Append(std::string_view bytes) override {
    size_ += std::ssize(bytes);
    // S3 takes 10,000 parts, so they grow.
    for (size_t room = 0; bytes.size() > (room = (kUploadPartBytes << (parts_ / 1000)) - buffer_.size());) {
      buffer_.append(bytes.substr(0, room));
      bytes.remove_prefix(room);
      TRY(SendPart());
      buffer_.reserve(kUploadPartBytes);
    }
    buffer_.append(bytes);
    return {};
  }

  Status Close() override {
    if (!upload_) {
      return bucket_->Write(path_, size_, [&](ObjectStore& store, const std::string& key) {
        return store.Put(key, buffer_, if_absent_);
      });
    }
    TRY(SendPart());
    TRY(AwaitAllBut(0));
    return bucket_->Write(path_, size_, [&](ObjectStore&, const std::string&) { return upload_->Complete(parts_); });
  }

 private:
  static constexpr size_t kUploadPartBytes = 8 << 20;
  static constexpr size_t kPartsUnderWay = 4;

  Status AwaitAllBut(size_t count) {
    for (; sending_.size() > count && failure_; sending_.pop_front()) failure_ = sending_.front().get();
    return failure_;
  }

  Status SendPart() {
    if (!upload_) {
      TRY(bucket_->Write(path_, {}, [&](ObjectStore& store, const std::string& key) -> Status {
        upload_ = TRY(store.StartUpload(key, if_absent_));
        return {};
      }));
    }
    TRY(AwaitAllBut(upload_->needs_order() ? 0 : kPartsUnderWay - 1));
    sending_.push_back(std::async(std::launch::async, [this, part = parts_++, bytes = std::exchange(buffer_, {})] {
      return bucket_->Write(path_, {}, [&](ObjectStore&, const std::string&) { return upload_->Send(part, bytes); });
    }));
    return {};
  }

  std::shared_ptr<Bucket> bucket_;
  std::string path_;
  bool if_absent_;
  std::string buffer_;
  int64_t size_ = 0;
  size_t parts_ = 0;
  Status failure_;
  std::unique_ptr<Upload> upload_;
  // Last, as its end waits for the parts, which use the rest.
  std::deque<std::future<Status>> sending_;
};

}  // namespace

std::unique_ptr<InputFile> ReadObject(std::shared_ptr<Bucket> bucket, FileInfo file) {
  return std::make_unique<ObjectInput>(std::move(bucket), std::move(file));
}

std::unique_ptr<OutputFile> WriteObject(std::shared_ptr<Bucket> bucket, std::string path, bool if_absent) {
  return std::make_unique<ObjectOutput>(std::move(bucket), std::move(path), if_absent);
}

}  // namespace lakeload
