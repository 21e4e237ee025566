#include "cloud/azure.h"

#include <azure/core/base64.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/storage/blobs.hpp>

#include <algorithm>
#include <chrono>

#include "base/random.h"
#include "base/text.h"

namespace lakeload {
namespace {

namespace blobs = Azure::Storage::Blobs;

int64_t MicrosOf(const Azure::DateTime& time) {
  const auto since = static_cast<std::chrono::system_clock::time_point>(time).time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(since).count();
}

// A listing has it without the quotes that a header has.
std::string VersionOf(const Azure::ETag& tag) { return ReplaceAll(tag.ToString(), "\"", ""); }

// When a pooled connection breaks, the SDK sends the request again without rewinding its body, and then waits a minute
// for an answer. So this one starts over after its end.
class Body final : public Azure::Core::IO::BodyStream {
 public:
  explicit Body(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] int64_t Length() const override { return std::ssize(bytes_); }
  void Rewind() override { sent_ = 0; }

 private:
  size_t OnRead(uint8_t* buffer, size_t count, const Azure::Core::Context& /*context*/) override {
    count = bytes_.copy(reinterpret_cast<char*>(buffer), count, sent_);
    sent_ = count == 0 ? 0 : sent_ + count;
    return count;
  }

  std::string_view bytes_;
  size_t sent_ = 0;
};

// Marks the empty blob that stands for a folder. An account with a hierarchical namespace has one for each.
constexpr auto kFolderKey = "hdi_isfolder";

// `details` are those of a listing or of one blob. With a hierarchical namespace, a file shows each flush of its
// writer.
FileInfo InfoOf(const std::string& key, const auto& blob, const auto& details, bool is_hierarchical) {
  FileInfo info{.path = key,
                .size = blob.BlobSize,
                .modified_micros = MicrosOf(details.LastModified),
                .is_folder = details.Metadata.contains(kFolderKey),
                .version = VersionOf(details.ETag)};
  const bool is_being_copied =
      details.CopyStatus.HasValue() && details.CopyStatus.Value() == blobs::Models::CopyStatus::Pending;
  const bool takes_appends =
      is_hierarchical || (blob.BlobType != blobs::Models::BlobType::BlockBlob && !details.IsSealed.ValueOr(false));
  // Whatever its length, the target of a copy has no content to rely on until the copy ends.
  if (is_being_copied) info.size = 0;
  // An empty file is not begun yet, or is meant to stay empty.
  info.may_grow = is_being_copied || (takes_appends && info.size > 0);
  return info;
}

// Blocks that are never committed expire by themselves.
class BlockUpload final : public Upload {
 public:
  BlockUpload(blobs::BlockBlobClient blob, bool if_absent) : blob_(std::move(blob)), if_absent_(if_absent) {}

  Status Send(size_t part, std::string_view bytes) override {
    return CallingAzure([&]() -> Status {
      Body body(bytes);
      blob_.StageBlock(IdOf(part), body);
      return {};
    });
  }

  Status Complete(size_t parts) override {
    std::vector<std::string> ids(parts);
    for (size_t part = 0; part < parts; ++part) ids[part] = IdOf(part);
    blobs::CommitBlockListOptions options;
    if (if_absent_) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
    return CallingAzure([&]() -> Status {
      blob_.CommitBlockList(ids, options);
      return {};
    });
  }

 private:
  // All have one length, and none is that of another upload to the same name.
  [[nodiscard]] std::string IdOf(size_t part) const {
    const std::string text = Format("{}{:06}", prefix_, part);
    return Azure::Core::Convert::Base64Encode({text.begin(), text.end()});
  }

  blobs::BlockBlobClient blob_;
  bool if_absent_;
  std::string prefix_ = NewUuid();
};

blobs::BlobContainerClient Connect(const AzureAccount& account, std::string_view container) {
  auto options = AzureOptions<blobs::BlobClientOptions>();
  options.Retry.MaxRetries = 0;
  Azure::Core::Url url = account.blob_url;
  url.AppendPath(std::string(container));
  if (account.key) return blobs::BlobContainerClient(url.GetAbsoluteUrl(), account.key, options);
  if (account.identity) return blobs::BlobContainerClient(url.GetAbsoluteUrl(), account.identity, options);
  return blobs::BlobContainerClient(url.GetAbsoluteUrl() + "?" + account.sas_token, options);
}

class AzureStore final : public ObjectStore {
 public:
  AzureStore(const AzureAccount& account, std::string_view container)
      : container_(Connect(account, container)), is_vendors_(account.is_vendors) {}

  Result<FileInfo> Head(const std::string& key) override {
    return CallingAzure([&]() -> Result<FileInfo> {
      const auto reply = container_.GetBlobClient(key).GetProperties();
      // Only a hierarchical namespace has resource types.
      return InfoOf(key, reply.Value, reply.Value, reply.RawResponse->GetHeaders().contains("x-ms-resource-type"));
    });
  }

  Result<ObjectPage> List(const ListRequest& request) override {
    blobs::ListBlobsOptions options;
    if (!request.prefix.empty()) options.Prefix = request.prefix;
    if (!request.token.empty()) options.ContinuationToken = request.token;
    options.PageSizeHint = request.limit;
    options.Include = blobs::Models::ListBlobsIncludeFlags::Metadata | blobs::Models::ListBlobsIncludeFlags::Copy;
    return CallingAzure([&]() -> Result<ObjectPage> {
      const blobs::ListBlobsByHierarchyPagedResponse listed = container_.ListBlobsByHierarchy("/", options);
      ObjectPage page{.token = listed.NextPageToken.ValueOr("")};
      // The SDK does not parse that element.
      const bool is_hierarchical =
          std::ranges::contains_subrange(listed.RawResponse->GetBody(), std::string_view("<ResourceType>"));
      for (const blobs::Models::BlobItem& blob : listed.Blobs) {
        FileInfo& entry = page.entries.emplace_back(InfoOf(blob.Name, blob, blob.Details, is_hierarchical));
        if (entry.is_folder && !entry.path.ends_with('/')) entry.path += '/';
      }
      for (const std::string& folder : listed.BlobPrefixes) page.entries.push_back({.path = folder, .is_folder = true});
      return page;
    });
  }

  Result<std::string> Get(const std::string& key, const std::string& version, int64_t offset, int64_t size,
                          std::string room) override {
    blobs::DownloadBlobOptions options;
    options.Range = Azure::Core::Http::HttpRange{offset, size};
    options.AccessConditions.IfMatch = Azure::ETag('"' + version + '"');
    return CallingAzure([&]() -> Result<std::string> {
      // The stream refers to the client.
      const blobs::BlobClient blob = container_.GetBlobClient(key);
      const auto got = blob.Download(options);
      std::string bytes = std::move(room);
      bytes.resize(static_cast<size_t>(size));
      bytes.resize(got.Value.BodyStream->ReadToCount(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()));
      return bytes;
    });
  }

  Status Put(const std::string& key, std::string_view bytes, bool if_absent) override {
    blobs::UploadBlockBlobOptions options;
    if (if_absent) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
    return CallingAzure([&]() -> Status {
      Body body(bytes);
      container_.GetBlockBlobClient(key).Upload(body, options);
      return {};
    });
  }

  Result<std::unique_ptr<Upload>> StartUpload(const std::string& key, bool if_absent) override {
    return std::make_unique<BlockUpload>(container_.GetBlockBlobClient(key), if_absent);
  }

  Status Delete(const std::string& key, const std::string& version) override {
    blobs::DeleteBlobOptions options;
    if (!version.empty()) options.AccessConditions.IfMatch = Azure::ETag('"' + version + '"');
    return CallingAzure([&]() -> Status {
      container_.GetBlobClient(key).Delete(options);
      return {};
    });
  }

  Status PutFolderMarker(const std::string& key) override {
    blobs::UploadBlockBlobOptions options;
    options.Metadata[kFolderKey] = "true";
    options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
    return CallingAzure([&]() -> Status {
      Body body("");
      container_.GetBlockBlobClient(key).Upload(body, options);
      return {};
    });
  }

  Status DeleteFolderMarker(const std::string& key) override {
    const std::optional<FileInfo> marker = TRY(IfFound(Head(key)));
    return marker && marker->is_folder ? Delete(key, "") : Status();
  }

  [[nodiscard]] bool is_vendors() const override { return is_vendors_; }

 private:
  blobs::BlobContainerClient container_;
  bool is_vendors_;
};

std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = EnvironmentVariable(name); !value.empty()) return value;
  }
  return "";
}

}  // namespace

AzureAccount FindAzureAccount(std::string_view host, const CloudAccess& access) {
  const std::string name(host.substr(0, host.find('.')));
  AzureAccount account{name, Azure::Core::Url("https://" + ReplaceAll(host, ".dfs.", ".blob.")),
                       Azure::Core::Url("https://" + ReplaceAll(host, ".dfs.", ".queue."))};
  // Settings that name another account say nothing about this one.
  if (const std::string named = FirstVariable({"AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"});
      named.empty() || named == name) {
    account.sas_token = EnvironmentVariable("AZURE_STORAGE_SAS_TOKEN");
    if (const std::string key = FirstVariable({"AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"}); !key.empty())
      account.key = std::make_shared<Azure::Storage::StorageSharedKeyCredential>(name, key);
  }
  if (const std::string text = EnvironmentVariable("AZURE_STORAGE_CONNECTION_STRING"); !text.empty()) {
    const AzureAccount parts = ParseAzureConnectionString(text);
    if (parts.name == name || parts.blob_url.GetHost() == account.blob_url.GetHost()) {
      account.is_vendors = parts.blob_url.GetHost() == account.blob_url.GetHost();
      const std::string url = parts.blob_url.GetAbsoluteUrl();
      const std::string queue_url = parts.queue_url.GetAbsoluteUrl();
      account.blob_url = Azure::Core::Url(url.substr(0, url.find('?')));
      account.queue_url = Azure::Core::Url(queue_url.substr(0, queue_url.find('?')));
      if (url.contains('?')) account.sas_token = url.substr(url.find('?') + 1);
      account.key = parts.key;
    }
  }
  if (!access.azure_sas_token.empty()) {
    account.sas_token = access.azure_sas_token;
    account.key.reset();
  }
  if (account.sas_token.starts_with('?')) account.sas_token.erase(0, 1);
  if (account.key) account.sas_token.clear();
  if (!account.key && account.sas_token.empty())
    account.identity = std::make_shared<Azure::Identity::DefaultAzureCredential>(AzureOptions());
  return account;
}

std::unique_ptr<ObjectStore> OpenAzure(const CloudUrl& url, const CloudAccess& access) {
  return std::make_unique<AzureStore>(FindAzureAccount(url.host, access), url.bucket);
}

}  // namespace lakeload
