#include <azure/core/base64.hpp>
#include <azure/core/internal/http/pipeline.hpp>
#include <azure/identity/client_secret_credential.hpp>
#include <azure/storage/common/internal/constants.hpp>
#include <azure/storage/common/internal/shared_key_policy.hpp>
#include <azure/storage/common/internal/storage_per_retry_policy.hpp>
#include <azure/storage/common/internal/storage_service_version_policy.hpp>
#include <azure/storage/common/internal/xml_wrapper.hpp>
#include <azure/storage/common/storage_exception.hpp>

#include "base/text.h"
#include "base/threads.h"
#include "cloud/azure.h"
#include "cloud/queue.h"

// Queue Storage's REST API, through the pipeline and the policies of the SDK for blobs. No package has the SDK
// for queues, so this file alone uses Azure's private API.

namespace lakeload {
namespace {

namespace http = Azure::Core::Http;
namespace storage = Azure::Storage::_internal;
using Policies = std::vector<std::unique_ptr<http::Policies::HttpPolicy>>;

constexpr size_t kMostInARequest = 32;

// Event Grid writes base64, and other senders may not.
std::string Decoded(const std::string& text) {
  if (!IsAscii(text) || text.contains('{')) return text;
  const auto decoded = Catching("IO_ERROR", "", [&]() -> Result<std::string> {
    const std::vector<uint8_t> bytes = Azure::Core::Convert::Base64Decode(text);
    return std::string(bytes.begin(), bytes.end());
  });
  return decoded.value_or(text);
}

http::_internal::HttpPipeline PipelineFor(const AzureAccount& account) {
  Policies each_try;
  each_try.push_back(std::make_unique<storage::StoragePerRetryPolicy>());
  if (account.key) each_try.push_back(std::make_unique<storage::SharedKeyPolicy>(account.key));
  if (account.identity) {
    Azure::Core::Credentials::TokenRequestContext token;
    token.Scopes = {storage::StorageScope};
    each_try.push_back(
        std::make_unique<http::Policies::_internal::BearerTokenAuthenticationPolicy>(account.identity, token));
  }
  Policies each_call;
  each_call.push_back(std::make_unique<storage::StorageServiceVersionPolicy>("2021-12-02"));
  auto options = AzureOptions<Azure::Core::_internal::ClientOptions>();
  options.Retry.MaxRetries = 0;
  return http::_internal::HttpPipeline(options, "lakeload", "1", std::move(each_try), std::move(each_call));
}

class AzureQueue final : public MessageQueue {
 public:
  AzureQueue(const AzureAccount& account, const std::string& name)
      : url_(account.sas_token.empty()
                 ? account.queue_url
                 : Azure::Core::Url(account.queue_url.GetAbsoluteUrl() + "?" + account.sas_token)),
        pipeline_(PipelineFor(account)) {
    url_.AppendPath(PercentEncode(name, "-") + "/messages");
  }

  Result<std::vector<QueueMessage>> Receive(bool /*may_wait*/) override {
    Azure::Core::Url url = url_;
    url.AppendQueryParameter("numofmessages", std::to_string(kMostInARequest));
    const std::string xml = TRY(Send(http::HttpMethod::Get, url));
    storage::XmlReader reader(xml.data(), xml.size());
    std::vector<QueueMessage> messages;
    std::string tag;
    for (storage::XmlNode node = reader.Read(); node.Type != storage::XmlNodeType::End; node = reader.Read()) {
      if (node.Type == storage::XmlNodeType::StartTag) {
        tag = node.Name;
        if (tag == "QueueMessage") messages.emplace_back();
      } else if (node.Type == storage::XmlNodeType::Text && !messages.empty()) {
        if (tag == "MessageId") messages.back().id = node.Value;
        if (tag == "PopReceipt") messages.back().receipt = node.Value;
        if (tag == "MessageText") messages.back().body = Decoded(node.Value);
      }
    }
    return messages;
  }

  Status Acknowledge(std::span<const QueueMessage> messages) override {
    std::vector<Result<std::string>> replies(messages.size());
    ParallelFor(messages.size(), [&](size_t i) {
      Azure::Core::Url url = url_;
      url.AppendPath(PercentEncode(messages[i].id, "-"));
      url.AppendQueryParameter("popreceipt", PercentEncode(messages[i].receipt, ""));
      replies[i] = Send(http::HttpMethod::Delete, url);
    });
    for (const Result<std::string>& reply : replies) {
      if (!reply) return Failure(reply.error());
    }
    return {};
  }

  [[nodiscard]] size_t most_acknowledged() const override { return kMostInARequest; }

 private:
  [[nodiscard]] Result<std::string> Send(const http::HttpMethod& method, const Azure::Core::Url& url) const {
    return CallingAzure([&]() -> Result<std::string> {
      http::Request request(method, url);
      std::unique_ptr<http::RawResponse> reply = pipeline_.Send(request, {});
      if (static_cast<int>(reply->GetStatusCode()) < 300)
        return std::string(reply->GetBody().begin(), reply->GetBody().end());
      const auto error = Azure::Storage::StorageException::CreateFromResponse(std::move(reply));
      if (error.ErrorCode == "MessageNotFound" || error.ErrorCode == "PopReceiptMismatch") return "";
      return ServiceFailure(static_cast<int>(error.StatusCode), error.ErrorCode, error.Message);
    });
  }

  Azure::Core::Url url_;
  http::_internal::HttpPipeline pipeline_;
};

Result<AzureAccount> AccountOf(const QueueSettings& settings, std::string_view host) {
  constexpr std::string_view kInvalid = "INVALID_OPTIONS.INVALID_VALUE";
  AzureAccount account;
  if (!settings.connection_string.empty()) {
    // What the parser throws may quote the string.
    const auto parts = Catching(
        kInvalid, "", [&]() -> Result<AzureAccount> { return ParseAzureConnectionString(settings.connection_string); });
    if (!parts || parts->queue_url.GetHost().empty())
      return Fail(kInvalid, "connectionString must have a QueueEndpoint, or an AccountName, and a key or signature.");
    account = *parts;
    if (account.key || account.queue_url.GetQueryParameters().contains("sig")) return account;
  } else if (host.empty()) {
    return Fail(kInvalid, "the source is not on Azure, so connectionString has to name the queue's account.");
  } else {
    account = FindAzureAccount(host, {.azure_sas_token = settings.azure_sas_token});
  }
  if (settings.client_secret.empty()) return account;
  return AzureAccount{.queue_url = account.queue_url,
                      .identity = std::make_shared<Azure::Identity::ClientSecretCredential>(
                          settings.tenant_id, settings.client_id, settings.client_secret, AzureOptions())};
}

}  // namespace

AzureAccount ParseAzureConnectionString(const std::string& text) {
  const storage::ConnectionStringParts parts = storage::ParseConnectionString(text);
  return {.name = parts.AccountName,
          .blob_url = parts.BlobServiceUrl,
          .queue_url = parts.QueueServiceUrl,
          .key = parts.KeyCredential};
}

Result<std::unique_ptr<MessageQueue>> OpenAzureQueue(const QueueSettings& settings, std::string_view host) {
  return std::make_unique<AzureQueue>(TRY(AccountOf(settings, host)), settings.queue_name);
}

}  // namespace lakeload
