#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "cloud/access.h"
#include "storage/storage.h"

namespace lakeload {

class Bucket;

/// Local disks, S3, Azure and GCS, by the form of each path. A vendor's SDK starts on first use.
///
/// A bucket has no folders: one exists while some key lies below it, or while it has the marker that CreateFolder
/// puts. Delete leaves a marker, which DeleteIfUnchanged and DeleteTree remove.
class CloudStorage final : public Storage {
 public:
  CloudStorage(Storage& local, Clock& clock) : local_(local), clock_(clock) {}

  /// Paths within this canonical URL use these keys, until ForgetAccess. The longest URL counts.
  void UseAccess(const std::string& url, CloudAccess access);
  void ForgetAccess();
  std::map<std::string, CloudAccess> Accesses();

  Result<std::string> Canonical(std::string_view location) override;
  Result<std::optional<FileInfo>> Stat(const std::string& path) override;
  Result<std::vector<FileInfo>> List(const std::string& folder) override;
  Result<std::vector<std::string>> ListNames(const std::string& folder, std::string_view from) override;
  Result<std::unique_ptr<InputFile>> Open(const std::string& path) override;
  Result<std::unique_ptr<InputFile>> OpenListed(const FileInfo& file) override;
  Result<std::unique_ptr<OutputFile>> Create(const std::string& path) override;
  Result<std::unique_ptr<OutputFile>> Hold(const std::string& path) override;
  Result<PutOutcome> PutIfAbsent(const std::string& path, std::string_view bytes) override;
  Status Replace(const std::string& path, std::string_view bytes) override;
  Result<std::unique_ptr<OutputFile>> CreateWhole(const std::string& path, bool overwrite) override;
  Status CreateFolder(const std::string& path) override;
  Status Delete(const std::string& path) override;
  Result<bool> DeleteIfUnchanged(const FileInfo& file) override;
  Status DeleteTree(const std::string& path) override;

 private:
  Result<std::shared_ptr<Bucket>> BucketOf(const std::string& path);

  Storage& local_;
  Clock& clock_;
  std::mutex mutex_;
  std::map<std::string, CloudAccess> accesses_;
  std::map<std::pair<std::string, CloudAccess>, std::shared_ptr<Bucket>> buckets_;
};

}  // namespace lakeload
