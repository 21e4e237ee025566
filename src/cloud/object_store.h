#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "cloud/access.h"
#include "storage/storage.h"

namespace lakeload {

/// The class of the error for a request that may succeed if it is sent again, and may have had its effect.
inline constexpr ErrorClass kUnavailable{"CLOUD_STORAGE_UNAVAILABLE", ErrorKind::kUnavailable};
inline constexpr ErrorClass kAccessDenied{"CLOUD_ACCESS_DENIED", ErrorKind::kAccessDenied};
inline constexpr ErrorClass kNoSuchBucket{"CLOUD_BUCKET_NOT_FOUND", ErrorKind::kNoSuchBucket};
/// The object exists although it should not, or is another version.
inline constexpr ErrorClass kConditionFailed{"CLOUD_CONDITION_FAILED", ErrorKind::kConditionFailed};
/// The object lies in a storage class that cannot be read until it is restored.
inline constexpr ErrorClass kArchived{"CLOUD_OBJECT_ARCHIVED", ErrorKind::kArchived};
inline constexpr ErrorClass kNotImplemented{"CLOUD_REQUEST_UNSUPPORTED", ErrorKind::kUnsupportedRequest};

/// For a reply with this HTTP status, or with 0 for none. `code` is the vendor's name for the error.
Failure ServiceFailure(int status, std::string_view code, std::string_view message);

/// Waits before another attempt. False when there have been enough.
bool PauseForRetry(Clock& clock, int attempts);

/// Runs `send`, which returns a Result, until that is not kUnavailable or there have been enough attempts.
template <typename Send>
auto WithRetries(Clock& clock, Send&& send) -> decltype(send()) {
  for (int attempts = 1;; ++attempts) {
    auto result = send();
    if (result || result.error().kind != ErrorKind::kUnavailable || !PauseForRetry(clock, attempts)) return result;
  }
}

/// An object that is sent in parts, and appears only when it is complete. The store forgets one that is destroyed
/// before.
class Upload {
 public:
  virtual ~Upload() = default;

  /// Parts count from 0, and all but the last have at least 5 MiB.
  virtual Status Send(size_t part, std::string_view bytes) = 0;
  virtual Status Complete(size_t parts) = 0;
  /// Otherwise several parts may be sent at once.
  [[nodiscard]] virtual bool needs_order() const { return false; }
};

struct ListRequest {
  std::string prefix;
  /// A hint: earlier keys are not needed.
  std::string from;
  /// Of the page before.
  std::string token;
  int limit = 1000;
};

struct ObjectPage {
  /// With keys for paths. Those below a further `/` come as one folder, whose key ends in that `/`.
  std::vector<FileInfo> entries;
  /// Empty on the last page.
  std::string token;
};

/// One bucket through its vendor's SDK, which sends each request once. Thread-safe.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  virtual Result<FileInfo> Head(const std::string& key) = 0;
  virtual Result<ObjectPage> List(const ListRequest& request) = 0;
  /// Bytes of that version. The range lies within it. `room` is empty, and its memory is used for them.
  virtual Result<std::string> Get(const std::string& key, const std::string& version, int64_t offset, int64_t size,
                                  std::string room) = 0;
  virtual Status Put(const std::string& key, std::string_view bytes, bool if_absent) = 0;
  virtual Result<std::unique_ptr<Upload>> StartUpload(const std::string& key, bool if_absent) = 0;
  /// Only that version, unless it is empty.
  virtual Status Delete(const std::string& key, const std::string& version) = 0;
  /// The empty object that makes a folder exist while it holds no other.
  virtual Status PutFolderMarker(const std::string& key) { return Put(key + '/', "", false); }
  virtual Status DeleteFolderMarker(const std::string& key) { return Delete(key + '/', ""); }
  /// False for another server than the vendor's, which may ignore conditions.
  [[nodiscard]] virtual bool is_vendors() const = 0;
};

// They throw what the SDKs throw.
std::unique_ptr<ObjectStore> OpenS3(const CloudUrl& url, const CloudAccess& access);
std::unique_ptr<ObjectStore> OpenAzure(const CloudUrl& url, const CloudAccess& access);
std::unique_ptr<ObjectStore> OpenGcs(const CloudUrl& url, const CloudAccess& access);

}  // namespace lakeload
