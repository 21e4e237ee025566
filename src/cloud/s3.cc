#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <map>
#include <mutex>
#include <spanstream>
#include <sstream>

#include "base/text.h"
#include "cloud/aws.h"

namespace lakeload {
namespace {

namespace model = Aws::S3::Model;
using Aws::Utils::HashingUtils;

constexpr auto kTag = "lakeload";

// A listing of some servers has fractions of a second, but no reply about one object has.
int64_t WholeSeconds(const Aws::Utils::DateTime& time) { return time.Seconds() * 1'000'000; }

// The rules give the same for each object of a bucket, and take longer than reading a small one.
class BucketEndpoint final : public Aws::S3::Endpoint::S3EndpointProvider {
 public:
  [[nodiscard]] Aws::Endpoint::ResolveEndpointOutcome ResolveEndpoint(
      const Aws::Endpoint::EndpointParameters& parameters) const override {
    std::call_once(once_, [&] { resolved_ = S3EndpointProvider::ResolveEndpoint(parameters); });
    return resolved_;
  }

 private:
  mutable std::once_flag once_;
  mutable Aws::Endpoint::ResolveEndpointOutcome resolved_;
};

class S3Store final : public ObjectStore {
 public:
  S3Store(std::string_view bucket, const CloudAccess& access)
      : bucket_(bucket),
        configuration_(AwsConfiguration("AWS_ENDPOINT_URL_S3")),
        identity_(FindAwsIdentity(access)),
        customer_key_(access.customer_key) {
    Connect();
  }

  Result<FileInfo> Head(const std::string& key) override {
    const auto head = TRY(Call(&Aws::S3::S3Client::HeadObject, Decrypting(For<model::HeadObjectRequest>(key))));
    return FileInfo{.path = key,
                    .size = head.GetContentLength(),
                    .modified_micros = WholeSeconds(head.GetLastModified()),
                    .version = head.GetETag()};
  }

  Result<ObjectPage> List(const ListRequest& wanted) override {
    model::ListObjectsV2Request request;
    // XML cannot hold every character that a key can.
    request.WithBucket(bucket_).WithPrefix(wanted.prefix).WithDelimiter("/").WithMaxKeys(wanted.limit);
    request.SetEncodingType(model::EncodingType::url);
    if (!wanted.token.empty()) request.SetContinuationToken(wanted.token);
    if (wanted.token.empty() && wanted.from.size() > wanted.prefix.size() + 1 && !IsDirectoryBucket())
      request.SetStartAfter(wanted.from.substr(0, wanted.from.size() - 1));
    const auto listed = TRY(Call(&Aws::S3::S3Client::ListObjectsV2, request));
    const auto decoded = [&](const std::string& key) {
      return listed.GetEncodingType() == model::EncodingType::url ? FormDecode(key) : key;
    };
    ObjectPage page{.token = listed.GetIsTruncated() ? listed.GetNextContinuationToken() : ""};
    for (const model::Object& object : listed.GetContents()) {
      page.entries.push_back({.path = decoded(object.GetKey()),
                              .size = object.GetSize(),
                              .modified_micros = WholeSeconds(object.GetLastModified()),
                              .version = object.GetETag()});
    }
    for (const model::CommonPrefix& folder : listed.GetCommonPrefixes())
      page.entries.push_back({.path = decoded(folder.GetPrefix()), .is_folder = true});
    return page;
  }

  Result<std::string> Get(const std::string& key, const std::string& version, int64_t offset, int64_t size,
                          std::string room) override {
    auto request = Decrypting(For<model::GetObjectRequest>(key));
    request.WithIfMatch(version).WithRange(Format("bytes={}-{}", offset, offset + size - 1));
    request.SetResponseStreamFactory([&] { return Aws::New<std::stringstream>(kTag, std::exchange(room, {})); });
    const model::GetObjectResult got = TRY(Call(&Aws::S3::S3Client::GetObject, request));
    // For a server that ignores If-Match.
    if (ReplaceAll(got.GetETag(), "\"", "") != ReplaceAll(version, "\"", "")) return ServiceFailure(412, "", "");
    return std::move(static_cast<std::stringstream&>(got.GetBody())).str();
  }

  Status Put(const std::string& key, std::string_view bytes, bool if_absent) override {
    auto request = For<model::PutObjectRequest>(key);
    SetBody(request, bytes);
    request.SetContentType("application/octet-stream");
    if (if_absent) request.SetIfNoneMatch("*");
    TRY(Call(&Aws::S3::S3Client::PutObject, request));
    return {};
  }

  Result<std::unique_ptr<Upload>> StartUpload(const std::string& key, bool if_absent) override {
    auto request = For<model::CreateMultipartUploadRequest>(key);
    request.SetContentType("application/octet-stream");
    return std::make_unique<Multipart>(
        *this, key, TRY(Call(&Aws::S3::S3Client::CreateMultipartUpload, request)).GetUploadId(), if_absent);
  }

  Status Delete(const std::string& key, const std::string& version) override {
    auto request = For<model::DeleteObjectRequest>(key);
    if (!version.empty()) request.SetIfMatch(version);
    TRY(Call(&Aws::S3::S3Client::DeleteObject, request));
    return {};
  }

  [[nodiscard]] bool is_vendors() const override { return configuration_.endpointOverride.empty(); }

 private:
  class Multipart final : public Upload {
   public:
    Multipart(S3Store& store, std::string key, std::string id, bool if_absent)
        : store_(store), key_(std::move(key)), id_(std::move(id)), if_absent_(if_absent) {}
    ~Multipart() override {
      if (!is_complete_)
        std::ignore = store_.Call(&Aws::S3::S3Client::AbortMultipartUpload, For<model::AbortMultipartUploadRequest>());
    }

    Status Send(size_t part, std::string_view bytes) override {
      const int number = static_cast<int>(part) + 1;
      auto request = For<model::UploadPartRequest>();
      request.SetPartNumber(number);
      store_.SetBody(request, bytes);
      const std::string tag = TRY(store_.Call(&Aws::S3::S3Client::UploadPart, request)).GetETag();
      const std::scoped_lock lock(mutex_);
      tags_[number] = tag;
      return {};
    }

    Status Complete(size_t /*parts*/) override {
      model::CompletedMultipartUpload parts;
      for (const auto& [number, tag] : tags_)
        parts.AddParts(model::CompletedPart().WithPartNumber(number).WithETag(tag));
      auto request = For<model::CompleteMultipartUploadRequest>();
      request.SetMultipartUpload(std::move(parts));
      if (if_absent_) request.SetIfNoneMatch("*");
      TRY(store_.Call(&Aws::S3::S3Client::CompleteMultipartUpload, request));
      is_complete_ = true;
      return {};
    }

   private:
    template <typename Request>
    [[nodiscard]] Request For() const {
      return store_.For<Request>(key_).WithUploadId(id_);
    }

    S3Store& store_;
    std::string key_;
    std::string id_;
    bool if_absent_;
    bool is_complete_ = false;
    std::mutex mutex_;
    std::map<int, std::string> tags_;
  };

  // Those of S3 Express. They have sessions, and list their keys in no order.
  [[nodiscard]] bool IsDirectoryBucket() const { return bucket_.ends_with("--x-s3"); }

  template <typename Request>
  void SetBody(Request& request, std::string_view bytes) const {
    // The stream is only read.
    const auto body =
        std::make_shared<std::spanstream>(std::span(const_cast<char*>(bytes.begin()), bytes.size()), std::ios::in);
    // Object Lock demands a checksum. MD5 is the one that all servers know, except for directory buckets.
    if (!IsDirectoryBucket()) request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(*body)));
    request.SetBody(body);
    request.SetContentLength(std::ssize(bytes));
  }

  void Connect() {
    // Other servers than AWS seldom have a host name for each bucket.
    const Aws::S3::S3ClientConfiguration settings(
        configuration_, Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Never, is_vendors());
    // The request for a session has an endpoint of its own.
    const auto endpoint = IsDirectoryBucket() ? std::make_shared<Aws::S3::Endpoint::S3EndpointProvider>()
                                              : std::make_shared<BucketEndpoint>();
    client_ = std::make_shared<Aws::S3::S3Client>(identity_, endpoint, settings);
  }

  template <typename Request>
  [[nodiscard]] Request For(const std::string& key) const {
    return Request().WithBucket(bucket_).WithKey(key);
  }

  template <typename Request>
  [[nodiscard]] Request Decrypting(Request request) const {
    if (customer_key_.empty()) return request;
    const Aws::Utils::ByteBuffer key = HashingUtils::Base64Decode(customer_key_);
    const std::string bytes(reinterpret_cast<const char*>(key.GetUnderlyingData()), key.GetLength());
    request.WithSSECustomerAlgorithm("AES256").WithSSECustomerKey(customer_key_);
    return request.WithSSECustomerKeyMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(bytes)));
  }

  template <typename Reply, typename Request>
  Result<Reply> Call(Aws::Utils::Outcome<Reply, Aws::S3::S3Error> (Aws::S3::S3Client::*method)(const Request&) const,
                     const Request& request) {
    TRY(identity_->Renew());
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Aws::S3::S3Client> client = client_;
    const std::string region = configuration_.region;
    lock.unlock();
    auto outcome = (*client.*method)(request);
    if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
    const auto& headers = outcome.GetError().GetResponseHeaders();
    const auto home = headers.find("x-amz-bucket-region");
    if (home == headers.end() || home->second.empty() || home->second == region) return AwsFailure(outcome.GetError());
    lock.lock();
    if (std::exchange(configuration_.region, home->second) != home->second) Connect();
    return Fail(kUnavailable, "the bucket is in {}", home->second);
  }

  std::string bucket_;
  Aws::Client::ClientConfiguration configuration_;
  std::shared_ptr<AwsIdentity> identity_;
  std::string customer_key_;
  std::mutex mutex_;
  std::shared_ptr<Aws::S3::S3Client> client_;
};

}  // namespace

std::unique_ptr<ObjectStore> OpenS3(const CloudUrl& url, const CloudAccess& access) {
  return std::make_unique<S3Store>(url.bucket, access);
}

}  // namespace lakeload
