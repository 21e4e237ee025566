#include <google/cloud/storage/client.h>

#include <chrono>

#include "cloud/google.h"
#include "cloud/object_store.h"

namespace lakeload {
namespace {

namespace gcs = google::cloud::storage;
using google::cloud::StatusCode;

// The SDK has turned the HTTP status into its own code.
Failure GoogleFailure(const google::cloud::Status& status) {
  const auto failure = [&](int http_status) { return ServiceFailure(http_status, "", status.message()); };
  switch (status.code()) {
    case StatusCode::kNotFound: return failure(404);
    case StatusCode::kUnauthenticated: return failure(401);
    case StatusCode::kPermissionDenied: return failure(403);
    case StatusCode::kFailedPrecondition: return failure(412);
    case StatusCode::kInvalidArgument:
    case StatusCode::kOutOfRange: return failure(400);
    default: return failure(0);
  }
}

FileInfo InfoOf(const gcs::ObjectMetadata& object) {
  // `updated` also changes with the object's metadata, as when it moves to another storage class.
  const auto time = std::chrono::duration_cast<std::chrono::milliseconds>(object.time_created().time_since_epoch());
  return {.path = object.name(),
          .size = static_cast<int64_t>(object.size()),
          .modified_micros = time.count() * 1000,
          .version = std::to_string(object.generation())};
}

gcs::IfGenerationMatch Condition(bool if_absent) {
  return if_absent ? gcs::IfGenerationMatch(0) : gcs::IfGenerationMatch();
}

// Only the SDK knows where a broken upload can go on, so here it is the one that retries.
google::cloud::Options Resuming() {
  using std::chrono_literals::operator""ms;
  return google::cloud::Options()
      .set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(8).clone())
      .set<gcs::BackoffPolicyOption>(gcs::ExponentialBackoffPolicy(50ms, 5000ms, 2).clone());
}

class ResumableUpload final : public Upload {
 public:
  explicit ResumableUpload(gcs::ObjectWriteStream stream) : stream_(std::move(stream)) {}
  // The stream would otherwise make an object of what it has.
  ~ResumableUpload() override {
    if (stream_.IsOpen()) std::move(stream_).Suspend();
  }

  Status Send(size_t /*part*/, std::string_view bytes) override {
    stream_.write(bytes.begin(), std::ssize(bytes));
    return Outcome(stream_.last_status());
  }

  Status Complete(size_t /*parts*/) override {
    stream_.Close();
    return Outcome(stream_.metadata().status());
  }

  [[nodiscard]] bool needs_order() const override { return true; }

 private:
  static Status Outcome(const google::cloud::Status& status) {
    if (status.ok()) return {};
    Failure failure = GoogleFailure(status);
    if (failure.error().kind == ErrorKind::kUnavailable) failure.error() = {"IO_ERROR", failure.error().message};
    return failure;
  }

  gcs::ObjectWriteStream stream_;
};

class GcsStore final : public ObjectStore {
 public:
  GcsStore(std::string_view bucket, const CloudAccess& access) : bucket_(bucket), client_(OptionsFor(access)) {}

  Result<FileInfo> Head(const std::string& key) override {
    const auto object = client_.GetObjectMetadata(bucket_, key);
    if (!object) return GoogleFailure(object.status());
    return InfoOf(*object);
  }

  // The SDK goes through the pages itself, and keeps their tokens. So where one fails, the last key before it is the
  // token.
  Result<ObjectPage> List(const ListRequest& request) override {
    ObjectPage page;
    const std::string& first = request.token.empty() ? request.from : request.token;
    const gcs::StartOffset from = first == request.prefix ? gcs::StartOffset() : gcs::StartOffset(first);
    for (const auto& entry : client_.ListObjectsAndPrefixes(bucket_, gcs::Prefix(request.prefix), gcs::Delimiter("/"),
                                                            from, gcs::MaxResults(request.limit))) {
      if (!entry && !page.entries.empty()) {
        page.token = page.entries.back().path;
        break;
      }
      if (!entry && entry.status().code() == StatusCode::kNotFound) return ServiceFailure(404, "NoSuchBucket", "");
      if (!entry) return GoogleFailure(entry.status());
      const auto* folder = absl::get_if<std::string>(&*entry);
      FileInfo info = folder != nullptr ? FileInfo{.path = *folder, .is_folder = true}
                                        : InfoOf(absl::get<gcs::ObjectMetadata>(*entry));
      if (info.path <= request.token) continue;
      page.entries.push_back(std::move(info));
      if (request.limit == 1) break;
    }
    return page;
  }

  Result<std::string> Get(const std::string& key, const std::string& version, int64_t offset, int64_t size,
                          std::string room) override {
    // Without AcceptEncodingGzip, an object that is stored compressed would come whole and unpacked.
    gcs::ObjectReadStream stream = client_.ReadObject(bucket_, key, gcs::IfGenerationMatch(std::stoll(version)),
                                                      gcs::ReadRange(offset, offset + size), gcs::AcceptEncodingGzip());
    std::string bytes = std::move(room);
    bytes.resize(static_cast<size_t>(size));
    stream.read(bytes.data(), size);
    if (!stream.status().ok()) return GoogleFailure(stream.status());
    bytes.resize(static_cast<size_t>(stream.gcount()));
    return bytes;
  }

  Status Put(const std::string& key, std::string_view bytes, bool if_absent) override {
    const auto object = client_.InsertObject(bucket_, key, bytes, Condition(if_absent));
    return object ? Status() : GoogleFailure(object.status());
  }

  Result<std::unique_ptr<Upload>> StartUpload(const std::string& key, bool if_absent) override {
    gcs::ObjectWriteStream stream = client_.WriteObject(bucket_, key, Condition(if_absent), Resuming());
    if (!stream.last_status().ok()) return GoogleFailure(stream.last_status());
    return std::make_unique<ResumableUpload>(std::move(stream));
  }

  Status Delete(const std::string& key, const std::string& version) override {
    const google::cloud::Status status = client_.DeleteObject(
        bucket_, key, version.empty() ? gcs::IfGenerationMatch() : gcs::IfGenerationMatch(std::stoll(version)));
    return status.ok() ? Status() : GoogleFailure(status);
  }

  [[nodiscard]] bool is_vendors() const override { return Emulator().empty(); }

 private:
  static std::string Emulator() {
    const std::string host = EnvironmentVariable("STORAGE_EMULATOR_HOST");
    if (host.empty()) return EnvironmentVariable("CLOUD_STORAGE_EMULATOR_ENDPOINT");
    return host.contains("://") ? host : "http://" + host;
  }

  static google::cloud::Options OptionsFor(const CloudAccess& access) {
    auto options = GoogleOptions()
                       .set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(0).clone())
                       .set<gcs::ConnectionPoolSizeOption>(64);
    if (const std::string emulator = Emulator(); !emulator.empty()) {
      options.set<gcs::RestEndpointOption>(emulator);
      options.set<google::cloud::UnifiedCredentialsOption>(google::cloud::MakeInsecureCredentials());
    } else {
      options.set<google::cloud::UnifiedCredentialsOption>(GoogleCredentials(access.gcp_key));
    }
    return options;
  }

  std::string bucket_;
  gcs::Client client_;
};

}  // namespace

std::unique_ptr<ObjectStore> OpenGcs(const CloudUrl& url, const CloudAccess& access) {
  return std::make_unique<GcsStore>(url.bucket, access);
}

}  // namespace lakeload
