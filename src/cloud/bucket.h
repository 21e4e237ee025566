#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cloud/object_store.h"

namespace lakeload {

/// An ObjectStore with retries, whose errors name the URL and hold no secret. Paths are canonical URLs. Thread-safe.
class Bucket {
 public:
  Bucket(std::unique_ptr<ObjectStore> store, CloudAccess access, Clock& clock)
      : store_(std::move(store)),
        access_(std::move(access)),
        clock_(clock),
        honours_conditions_(store_->is_vendors()) {}

  [[nodiscard]] const CloudAccess& access() const { return access_; }

  /// Of an object, not of a prefix.
  Result<FileInfo> Head(const std::string& path);
  Result<std::optional<FileInfo>> Stat(const std::string& path);
  /// The entries whose names are not less than `from`, sorted. Fails with kPathNotFound if there is no such folder.
  Result<std::vector<FileInfo>> List(const std::string& folder, std::string_view from);
  Result<std::string> Get(const FileInfo& file, int64_t offset, int64_t size, std::string room);

  Result<PutOutcome> PutIfAbsent(const std::string& path, std::string_view bytes);
  Status Replace(const std::string& path, std::string_view bytes);
  Status Delete(const std::string& path);
  /// False if the object is gone, or has another version. A server that lacks the condition deletes any version.
  Result<bool> DeleteVersion(const FileInfo& file);
  Status PutFolderMarker(const std::string& folder);
  Status DeleteFolderMarker(const std::string& folder);
  /// Refuses a store that lets a conditional put overwrite. `path` is a name that no one else uses, and is created.
  Status PutProbe(const std::string& path);

  /// Runs one step of writing an object with retries. A condition that fails only after an attempt without a reply is
  /// that attempt's success, if the object has `size` bytes.
  Status Write(const std::string& path, std::optional<int64_t> size,
               const std::function<Status(ObjectStore&, const std::string& key)>& step);

 private:
  template <typename Send>
  auto Call(std::string_view action, const std::string& path, Send send);

  std::unique_ptr<ObjectStore> store_;
  CloudAccess access_;
  Clock& clock_;
  std::atomic<bool> honours_conditions_;
};

/// Reads the version of `file` in ranges, ahead of a reader that goes in order.
std::unique_ptr<InputFile> ReadObject(std::shared_ptr<Bucket> bucket, FileInfo file);
/// The object appears on Close. A large one is sent in parts while it is written.
std::unique_ptr<OutputFile> WriteObject(std::shared_ptr<Bucket> bucket, std::string path, bool if_absent);

}  // namespace lakeload
