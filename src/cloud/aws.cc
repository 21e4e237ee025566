#include "cloud/aws.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/SSOCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>

#include <mutex>

#include "cloud/trust_store.h"

namespace lakeload {
namespace {

namespace auth = Aws::Auth;
namespace http = Aws::Http;

// The SDK's credential providers make clients of their own, so only its factory can give all the trusted certificates.
class HttpClients final : public http::HttpClientFactory {
 public:
  using Request = std::shared_ptr<http::HttpRequest>;
  using Configuration = Aws::Client::ClientConfiguration;

  [[nodiscard]] std::shared_ptr<http::HttpClient> CreateHttpClient(const Configuration& given) const override {
    Configuration own = given;
    if (own.caFile.empty()) own.caFile = TrustStore();
    return std::make_shared<http::CurlHttpClient>(own);
  }
  [[nodiscard]] Request CreateHttpRequest(const http::URI& uri, http::HttpMethod method,
                                          const Aws::IOStreamFactory& streams) const override {
    const auto request = std::make_shared<http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }
  [[nodiscard]] Request CreateHttpRequest(const Aws::String& uri, http::HttpMethod method,
                                          const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(http::URI(uri), method, streams);
  }
  void InitStaticState() override { http::CurlHttpClient::InitGlobalState(); }
};

// The keys that one profile has, or gets from a program or from single sign-on.
class ProfileKeys final : public auth::AWSCredentialsProviderChain {
 public:
  explicit ProfileKeys(const std::string& name) {
    AddProvider(std::make_shared<auth::ProfileConfigFileAWSCredentialsProvider>(name.c_str()));
    AddProvider(std::make_shared<auth::ProcessCredentialsProvider>(name));
    AddProvider(std::make_shared<auth::SSOCredentialsProvider>(name));
  }
};

class ProvidedIdentity final : public AwsIdentity {
 public:
  explicit ProvidedIdentity(std::shared_ptr<auth::AWSCredentialsProvider> provider) : provider_(std::move(provider)) {}

  auth::AWSCredentials GetAWSCredentials() override { return provider_->GetAWSCredentials(); }
  Status Renew() override { return {}; }

 private:
  std::shared_ptr<auth::AWSCredentialsProvider> provider_;
};

class AssumedRole final : public AwsIdentity {
 public:
  AssumedRole(std::shared_ptr<AwsIdentity> source, AwsRole role, Clock& clock)
      : source_(std::move(source)), role_(std::move(role)), clock_(clock) {}

  auth::AWSCredentials GetAWSCredentials() override {
    const std::scoped_lock lock(mutex_);
    return keys_;
  }

  Status Renew() override {
    // The role's keys last for an hour.
    constexpr int64_t kRenewalMicros = int64_t{45} * 60 * 1'000'000;
    const std::scoped_lock lock(mutex_);
    if (clock_.NowMicros() < renewal_micros_) return {};
    TRY(source_->Renew());
    Aws::Client::ClientConfiguration configuration = AwsConfiguration("AWS_ENDPOINT_URL_STS");
    if (!role_.region.empty()) configuration.region = role_.region;
    if (!role_.sts_endpoint.empty()) configuration.endpointOverride = role_.sts_endpoint;
    Aws::STS::Model::AssumeRoleRequest request;
    request.SetRoleArn(role_.arn);
    request.SetRoleSessionName(role_.session_name.empty() ? "lakeload" : role_.session_name);
    if (!role_.external_id.empty()) request.SetExternalId(role_.external_id);
    const auto outcome = Aws::STS::STSClient(source_, configuration).AssumeRole(request);
    if (!outcome.IsSuccess()) {
      const Error error = AwsFailure(outcome.GetError()).error();
      return Fail(error, "the role {} cannot be assumed: {}", role_.arn, error.message);
    }
    const Aws::STS::Model::Credentials& keys = outcome.GetResult().GetCredentials();
    keys_ = auth::AWSCredentials(keys.GetAccessKeyId(), keys.GetSecretAccessKey(), keys.GetSessionToken());
    renewal_micros_ = clock_.NowMicros() + kRenewalMicros;
    return {};
  }

 private:
  std::shared_ptr<AwsIdentity> source_;
  AwsRole role_;
  Clock& clock_;
  std::mutex mutex_;
  auth::AWSCredentials keys_;
  int64_t renewal_micros_ = 0;
};

template <typename Provider, typename... Arguments>
std::shared_ptr<AwsIdentity> Provided(const Arguments&... arguments) {
  return std::make_shared<ProvidedIdentity>(std::make_shared<Provider>(arguments...));
}

// From either of the two files that can hold a profile.
std::string ProfileSetting(const std::string& profile, const std::string& key) {
  const std::string value = Aws::Config::GetCachedCredentialsProfile(profile).GetValue(key);
  return value.empty() ? Aws::Config::GetCachedConfigValue(profile, key) : value;
}

// Null unless the profile has a role that is assumed with other keys, which the SDK's own chain passes over.
std::shared_ptr<AwsIdentity> RoleOfProfile(const std::string& profile, int depth = 0) {
  // Profiles can name each other in a circle.
  constexpr int kMostDepth = 8;
  AwsRole role{.arn = ProfileSetting(profile, "role_arn"),
               .external_id = ProfileSetting(profile, "external_id"),
               .session_name = ProfileSetting(profile, "role_session_name")};
  const std::string source_profile = ProfileSetting(profile, "source_profile");
  if (role.arn.empty() || (source_profile.empty() && ProfileSetting(profile, "credential_source").empty()))
    return nullptr;
  std::shared_ptr<AwsIdentity> source;
  if (source_profile.empty()) {
    source = Provided<auth::DefaultAWSCredentialsProviderChain>();
  } else if (source_profile != profile && depth < kMostDepth) {
    source = RoleOfProfile(source_profile, depth + 1);
  }
  return InAwsRole(source ? source : Provided<ProfileKeys>(source_profile), std::move(role), SystemClock());
}

}  // namespace

Aws::Client::ClientConfiguration AwsConfiguration(const char* endpoint_variable) {
  // It is never shut down, as other threads may use it until the process ends.
  static std::once_flag started;
  std::call_once(started, [] {
    Aws::SDKOptions options;
    options.httpOptions.preservePathSeparators = true;
    options.httpOptions.compliantRfc3986Encoding = true;
    options.httpOptions.httpClientFactory_create_fn = [] { return std::make_shared<HttpClients>(); };
    Aws::InitAPI(options);
  });
  // Otherwise each start outside EC2 would wait for its metadata service to tell a region.
  Aws::Client::ClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  for (const std::string& endpoint :
       {Aws::Config::GetCachedConfigValue("endpoint_url"), EnvironmentVariable("AWS_ENDPOINT_URL"),
        EnvironmentVariable(endpoint_variable)}) {
    if (!endpoint.empty()) configuration.endpointOverride = endpoint;
  }
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  configuration.maxConnections = 256;
  configuration.connectTimeoutMs = 3'000;
  // The longest silence.
  configuration.requestTimeoutMs = 30'000;
  configuration.allowSystemProxy = true;
  configuration.caFile = EnvironmentVariable("AWS_CA_BUNDLE");
  configuration.disableExpectHeader = true;
  configuration.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  configuration.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return configuration;
}

std::shared_ptr<AwsIdentity> FindAwsIdentity(const CloudAccess& access) {
  if (!access.aws_access_key.empty()) {
    return Provided<auth::SimpleAWSCredentialsProvider>(access.aws_access_key, access.aws_secret_key,
                                                        access.aws_session_token);
  }
  // As in the SDK's chain, keys in the environment come before a profile.
  const bool has_keys = !EnvironmentVariable("AWS_ACCESS_KEY_ID").empty();
  const std::shared_ptr<AwsIdentity> role = has_keys ? nullptr : RoleOfProfile(auth::GetConfigProfileName());
  return role ? role : Provided<auth::DefaultAWSCredentialsProviderChain>();
}

std::shared_ptr<AwsIdentity> InAwsRole(std::shared_ptr<AwsIdentity> source, AwsRole role, Clock& clock) {
  return std::make_shared<AssumedRole>(std::move(source), std::move(role), clock);
}

}  // namespace lakeload
