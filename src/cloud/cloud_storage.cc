#include "cloud/cloud_storage.h"

#include <ranges>

#include "cloud/bucket.h"
#include "cloud/sftp.h"
#include "storage/path.h"

namespace lakeload {
namespace {

class HeldObject final : public OutputFile {
 public:
  HeldObject(std::shared_ptr<Bucket> bucket, std::string path) : bucket_(std::move(bucket)), path_(std::move(path)) {}
  ~HeldObject() override { std::ignore = bucket_->Delete(path_); }

  Status Append(std::string_view /*bytes*/) override { return Close(); }
  Status Close() override { return Fail("INTERNAL_ERROR", "{} is only held.", path_); }

 private:
  std::shared_ptr<Bucket> bucket_;
  std::string path_;
};

}  // namespace

void CloudStorage::UseAccess(const std::string& url, CloudAccess access) {
  const std::scoped_lock lock(mutex_);
  accesses_[url] = std::move(access);
}

void CloudStorage::ForgetAccess() {
  const std::scoped_lock lock(mutex_);
  accesses_.clear();
  std::erase_if(buckets_, [](const auto& bucket) { return bucket.first.second != CloudAccess(); });
}

std::map<std::string, CloudAccess> CloudStorage::Accesses() {
  const std::scoped_lock lock(mutex_);
  return accesses_;
}

Result<std::shared_ptr<Bucket>> CloudStorage::BucketOf(const std::string& path) {
  // Another engine's log may spell a location in another way.
  const std::string bucket_url = TRY(CanonicalUrl(CloudUrl::Of(path).bucket_url));
  const CloudUrl url = CloudUrl::Of(bucket_url);
  const std::scoped_lock lock(mutex_);
  CloudAccess access;
  for (const auto& [prefix, given] : accesses_) {
    if (IsWithin(path, prefix)) access = given;
  }
  std::shared_ptr<Bucket>& bucket = buckets_[{bucket_url, access}];
  if (bucket) return bucket;
  Result<std::unique_ptr<ObjectStore>> store =
      Catching("INVALID_CLOUD_SETTINGS", "Cannot set up the client for " + bucket_url,
               [&]() -> Result<std::unique_ptr<ObjectStore>> {
                 if (url.cloud == Cloud::kSftp) return OpenSftp(access);
                 return std::array{OpenS3, OpenAzure, OpenGcs}.at(std::to_underlying(url.cloud))(url, access);
               });
  if (!store) return Fail(store.error(), "{}", access.Scrubbed(store.error().message));
  return bucket = std::make_shared<Bucket>(*std::move(store), access, clock_);
}

Result<std::string> CloudStorage::Canonical(std::string_view location) {
  return IsUrl(location) ? CanonicalUrl(location) : local_.Canonical(location);
}

Result<std::optional<FileInfo>> CloudStorage::Stat(const std::string& path) {
  return IsUrl(path) ? TRY(BucketOf(path))->Stat(path) : local_.Stat(path);
}

Result<std::vector<FileInfo>> CloudStorage::List(const std::string& folder) {
  return IsUrl(folder) ? TRY(BucketOf(folder))->List(folder, "") : local_.List(folder);
}

Result<std::vector<std::string>> CloudStorage::ListNames(const std::string& folder, std::string_view from) {
  if (!IsUrl(folder)) return local_.ListNames(folder, from);
  const std::vector<FileInfo> entries = TRY(TRY(BucketOf(folder))->List(folder, from));
  const auto name_of = [](const FileInfo& entry) { return std::string(FileName(entry.path)); };
  return std::ranges::to<std::vector>(entries | std::views::transform(name_of));
}

Result<std::unique_ptr<InputFile>> CloudStorage::Open(const std::string& path) {
  return IsUrl(path) ? OpenListed(TRY(TRY(BucketOf(path))->Head(path))) : local_.Open(path);
}

Result<std::unique_ptr<InputFile>> CloudStorage::OpenListed(const FileInfo& file) {
  if (!IsUrl(file.path)) return local_.OpenListed(file);
  const std::shared_ptr<Bucket> bucket = TRY(BucketOf(file.path));
  std::unique_ptr<InputFile> input = ReadObject(bucket, file);
  if (bucket->access().sftp.empty()) return input;
  return AsSftpFile(std::move(input), bucket->access(), clock_);
}

Result<std::unique_ptr<OutputFile>> CloudStorage::Create(const std::string& path) {
  return IsUrl(path) ? WriteObject(TRY(BucketOf(path)), path, true) : local_.Create(path);
}

Result<std::unique_ptr<OutputFile>> CloudStorage::Hold(const std::string& path) {
  if (!IsUrl(path)) return local_.Hold(path);
  const std::shared_ptr<Bucket> bucket = TRY(BucketOf(path));
  TRY(bucket->PutProbe(path));
  return std::make_unique<HeldObject>(bucket, path);
}

Result<PutOutcome> CloudStorage::PutIfAbsent(const std::string& path, std::string_view bytes) {
  return IsUrl(path) ? TRY(BucketOf(path))->PutIfAbsent(path, bytes) : local_.PutIfAbsent(path, bytes);
}

Status CloudStorage::Replace(const std::string& path, std::string_view bytes) {
  return IsUrl(path) ? TRY(BucketOf(path))->Replace(path, bytes) : local_.Replace(path, bytes);
}

Result<std::unique_ptr<OutputFile>> CloudStorage::CreateWhole(const std::string& path, bool overwrite) {
  if (!IsUrl(path)) return local_.CreateWhole(path, overwrite);
  // For a server that ignores the condition.
  const std::shared_ptr<Bucket> bucket = TRY(BucketOf(path));
  if (!overwrite && bucket->Head(path)) return Fail("PATH_ALREADY_EXISTS", "Cannot create {}: it exists.", path);
  return WriteObject(bucket, path, !overwrite);
}

Status CloudStorage::CreateFolder(const std::string& path) {
  if (!IsUrl(path)) return local_.CreateFolder(path);
  return TRY(Stat(path)) ? Status() : TRY(BucketOf(path))->PutFolderMarker(path);
}

Status CloudStorage::Delete(const std::string& path) {
  return IsUrl(path) ? TRY(BucketOf(path))->Delete(path) : local_.Delete(path);
}

Result<bool> CloudStorage::DeleteIfUnchanged(const FileInfo& file) {
  if (!IsUrl(file.path)) return local_.DeleteIfUnchanged(file);
  const std::shared_ptr<Bucket> bucket = TRY(BucketOf(file.path));
  if (file.is_folder) return bucket->DeleteFolderMarker(file.path).transform([] { return true; });
  // It looks first, as some servers ignore the condition, and S3's version does not change with the time.
  const std::optional<FileInfo> now = TRY(IfFound(bucket->Head(file.path)));
  return now && IsUnchanged(*now, file) ? bucket->DeleteVersion(file) : false;
}

Status CloudStorage::DeleteTree(const std::string& path) {
  if (!IsUrl(path)) return local_.DeleteTree(path);
  const Result<std::vector<FileInfo>> entries = List(path);
  if (!entries && entries.error().kind != ErrorKind::kPathNotFound) return Failure(entries.error());
  for (const FileInfo& entry : entries.value_or({})) TRY(entry.is_folder ? DeleteTree(entry.path) : Delete(entry.path));
  if (CloudUrl::Of(path).key.empty()) return {};
  TRY(TRY(BucketOf(path))->DeleteFolderMarker(path));
  return Delete(path);
}

}  // namespace lakeload
