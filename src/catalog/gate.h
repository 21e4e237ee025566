#pragma once

#include <map>
#include <shared_mutex>
#include <string>

#include "storage/storage.h"

namespace lakeload {

inline constexpr ErrorClass kPermissionDenied{"PERMISSION_DENIED", ErrorKind::kPermissionDenied};

/// Storage for a principal who is no administrator. It refuses every path but those in the folders that the running
/// statement has been allowed, wherever a link, a `..` or a table's log may point.
class Gate final : public Storage {
 public:
  explicit Gate(Storage& inner) : inner_(inner) {}

  /// The folder is canonical.
  void Allow(const std::string& folder, bool writes);
  void Shut();

  Result<std::string> Canonical(std::string_view location) override { return inner_.Canonical(location); }
  Result<std::optional<FileInfo>> Stat(const std::string& path) override;
  Result<std::vector<FileInfo>> List(const std::string& folder) override;
  Result<std::vector<std::string>> ListNames(const std::string& folder, std::string_view from) override;
  Result<std::unique_ptr<InputFile>> Open(const std::string& path) override;
  Result<std::unique_ptr<InputFile>> OpenListed(const FileInfo& file) override;
  Result<std::unique_ptr<OutputFile>> Hold(const std::string& path) override;
  Result<std::unique_ptr<OutputFile>> Create(const std::string& path) override;
  Result<PutOutcome> PutIfAbsent(const std::string& path, std::string_view bytes) override;
  Status Replace(const std::string& path, std::string_view bytes) override;
  Result<std::unique_ptr<OutputFile>> CreateWhole(const std::string& path, bool overwrite) override;
  Status CreateFolder(const std::string& path) override;
  Status Delete(const std::string& path) override;
  Result<bool> DeleteIfUnchanged(const FileInfo& file) override;
  Status DeleteTree(const std::string& path) override;

 private:
  /// The storage, if the path is allowed.
  Result<Storage*> To(const std::string& path, bool writes);

  Storage& inner_;
  std::shared_mutex mutex_;
  // For each folder, whether it may be written.
  std::map<std::string, bool> allowed_;
};

}  // namespace lakeload
