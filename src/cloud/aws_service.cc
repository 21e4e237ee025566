#include "cloud/aws_service.h"

#include <aws/core/auth/signer/AWSAuthV4Signer.h>
#include <aws/core/http/HttpClient.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/HttpResponse.h>
#include <aws/core/utils/DateTime.h>
#include <aws/core/utils/stream/ResponseStream.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <sstream>

#include "base/text.h"
#include "cloud/aws.h"

namespace lakeload {
namespace {

namespace http = Aws::Http;

// A server that has never answered is more likely misnamed than busy.
std::shared_ptr<http::HttpClient> FirstContactClient(Aws::Client::ClientConfiguration configuration) {
  configuration.requestTimeoutMs = 8000;
  return http::CreateHttpClient(configuration);
}

class SignedService final : public AwsService {
 public:
  SignedService(const std::string& name, std::string url, std::shared_ptr<AwsIdentity> identity,
                const Aws::Client::ClientConfiguration& configuration)
      : url_(std::move(url)),
        identity_(std::move(identity)),
        signer_(identity_, name.c_str(), configuration.region,
                Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Always),
        first_client_(FirstContactClient(configuration)),
        client_(http::CreateHttpClient(configuration)) {}

  Result<AwsReply> Send(const AwsRequest& given) override {
    static constexpr std::array kMethods = {http::HttpMethod::HTTP_POST, http::HttpMethod::HTTP_GET,
                                            http::HttpMethod::HTTP_PUT};
    TRY(identity_->Renew());
    const std::shared_ptr<http::HttpRequest> request =
        http::CreateHttpRequest(http::URI(url_ + given.path), kMethods.at(std::to_underlying(given.method)),
                                Aws::Utils::Stream::DefaultResponseStreamFactoryMethod);
    for (const auto& [name, value] : given.headers) request->SetHeaderValue(name, value);
    if (!given.body.empty()) {
      request->AddContentBody(std::make_shared<std::stringstream>(given.body));
      request->SetContentLength(std::to_string(given.body.size()));
    }
    if (!signer_.SignRequest(*request)) return Fail(kAccessDenied, "the request cannot be signed");
    const std::shared_ptr<http::HttpResponse> response =
        (has_answered_ ? client_ : first_client_)->MakeRequest(request);
    if (response->HasClientError()) return ServiceFailure(0, "", response->GetClientErrorMessage());
    has_answered_ = true;
    AwsReply reply{static_cast<int>(response->GetResponseCode())};
    for (const auto& [name, value] : response->GetHeaders()) reply.headers[ToLower(name)] = value;
    std::ostringstream body;
    body << response->GetResponseBody().rdbuf();
    reply.body = std::move(body).str();
    // A refusal can quote the signed headers, whose keys may be the machine's or a role's.
    if (reply.status >= 300) {
      const Aws::Auth::AWSCredentials keys = identity_->GetAWSCredentials();
      for (const std::string& secret : {keys.GetAWSSecretKey(), keys.GetSessionToken()}) {
        if (!secret.empty()) reply.body = ReplaceAll(reply.body, secret, "***");
      }
    }
    if (const Aws::Utils::DateTime date(reply.headers["date"], Aws::Utils::DateFormat::RFC822);
        !reply.headers["date"].empty() && date.WasParseSuccessful())
      reply.date_micros = date.Millis() * 1000;
    return reply;
  }

  [[nodiscard]] const std::string& url() const override { return url_; }
  [[nodiscard]] bool has_answered() const override { return has_answered_; }

 private:
  std::string url_;
  std::shared_ptr<AwsIdentity> identity_;
  Aws::Client::AWSAuthV4Signer signer_;
  std::shared_ptr<http::HttpClient> first_client_;
  std::shared_ptr<http::HttpClient> client_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace

std::string AwsLogin::Scrubbed(std::string text) const {
  if (!role_external_id.empty()) text = ReplaceAll(text, role_external_id, "***");
  return CloudAccess{access_key, secret_key, session_token}.Scrubbed(std::move(text));
}

bool IsAwsRegion(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return IsAsciiLetter(c) || IsDigit(c) || c == '-'; });
}

Result<std::unique_ptr<AwsService>> AwsService::Open(const std::string& name, const AwsLogin& login, Clock& clock) {
  Aws::Client::ClientConfiguration configuration = AwsConfiguration(("AWS_ENDPOINT_URL_" + ToUpper(name)).c_str());
  if (!login.region.empty()) configuration.region = login.region;
  if (!IsAwsRegion(configuration.region)) return Fail("INVALID_OPTIONS", "The region must be like eu-west-1.");
  configuration.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  std::string url = login.endpoint.empty() ? configuration.endpointOverride : login.endpoint;
  if (url.empty())
    url = Format("{}.{}.amazonaws.com{}", name, configuration.region,
                 configuration.region.starts_with("cn-") ? ".cn" : "");
  if (!url.contains("://")) url.insert(0, "https://");
  if (url.ends_with('/')) url.pop_back();
  std::shared_ptr<AwsIdentity> identity = FindAwsIdentity({login.access_key, login.secret_key, login.session_token});
  if (!login.role_arn.empty()) {
    identity = InAwsRole(
        identity,
        {login.role_arn, login.role_external_id, login.role_session_name, configuration.region, login.sts_endpoint},
        clock);
  }
  return std::make_unique<SignedService>(name, std::move(url), std::move(identity), configuration);
}

}  // namespace lakeload
