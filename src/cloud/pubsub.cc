#include <google/cloud/credentials.h>
#include <google/cloud/internal/rest_client.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/object_store.h"
#include "cloud/queue.h"

namespace lakeload {
namespace {

namespace rest = google::cloud::rest_internal;
using Json = nlohmann::json;

constexpr size_t kMostInARequest = 1000;

std::unique_ptr<rest::RestClient> Connect(const QueueSettings& settings) {
  const std::string emulator = EnvironmentVariable("PUBSUB_EMULATOR_HOST");
  std::shared_ptr<google::cloud::Credentials> credentials;
  if (!emulator.empty()) {
    credentials = google::cloud::MakeInsecureCredentials();
  } else if (!settings.gcp_key.empty()) {
    credentials = google::cloud::MakeServiceAccountCredentials(settings.gcp_key);
  } else if (settings.private_key.empty()) {
    credentials = google::cloud::MakeGoogleDefaultCredentials();
  } else {
    const Json account = {{"type", "service_account"},
                          {"client_email", settings.client_email},
                          {"private_key_id", settings.private_key_id},
                          {"private_key", ReplaceAll(settings.private_key, "\\n", "\n")}};
    credentials = google::cloud::MakeServiceAccountCredentials(account.dump());
  }
  return rest::MakePooledRestClient(emulator.empty() ? "https://pubsub.googleapis.com" : "http://" + emulator,
                                    google::cloud::Options()
                                        .set<google::cloud::UnifiedCredentialsOption>(credentials)
                                        .set<rest::TransferStallTimeoutOption>(std::chrono::seconds(30)));
}

class PubSubQueue final : public MessageQueue {
 public:
  PubSubQueue(const QueueSettings& settings, std::string name) : client_(Connect(settings)), name_(std::move(name)) {}

  Result<std::vector<QueueMessage>> Receive(bool /*may_wait*/) override {
    // A pull that waits could not be cancelled in time.
    const Json reply = TRY(Post("pull", {{"maxMessages", kMostInARequest}, {"returnImmediately", true}}));
    std::vector<QueueMessage> messages;
    for (const Json& received : reply.value("receivedMessages", Json::array())) {
      // GCS puts all that matters into the attributes, whatever the payload's format.
      const Json& message = received.at("message");
      messages.push_back({message.at("messageId"), received.at("ackId"), message.value("attributes", Json()).dump()});
    }
    return messages;
  }

  Status Acknowledge(std::span<const QueueMessage> messages) override {
    Json receipts;
    for (const QueueMessage& message : messages) receipts.push_back(message.receipt);
    TRY(Post("acknowledge", {{"ackIds", receipts}}));
    return {};
  }

  [[nodiscard]] size_t most_acknowledged() const override { return kMostInARequest; }

 private:
  Result<Json> Post(std::string_view verb, const Json& body) {
    rest::RestRequest request(Format("v1/{}:{}", name_, verb));
    request.AddHeader("content-type", "application/json");
    rest::RestContext context;
    const std::string payload = body.dump();
    auto response = client_->Post(context, request, {absl::Span<const char>(payload)});
    if (!response) return ServiceFailure(0, "", response.status().message());
    const int status = (*response)->StatusCode();
    const auto text = rest::ReadAll(std::move(**response).ExtractPayload());
    if (!text) return ServiceFailure(0, "", text.status().message());
    // That is how a subscription with exactly-once delivery answers an expired receipt.
    if (status == 400 && text->contains("PERMANENT_FAILURE_INVALID_ACK_ID")) return Json::object();
    Json reply = Json::parse(*text, nullptr, /*allow_exceptions=*/false);
    if (status == 200 && reply.is_object()) return reply;
    return ServiceFailure(status, "", reply.is_object() ? reply.value("/error/message"_json_pointer, "") : "");
  }

  std::unique_ptr<rest::RestClient> client_;
  std::string name_;
};

}  // namespace

Result<std::unique_ptr<MessageQueue>> OpenPubSub(const QueueSettings& settings) {
  const bool is_full_name = settings.subscription.starts_with("projects/");
  if (!is_full_name && settings.project_id.empty()) {
    return Fail("INVALID_OPTIONS.INVALID_VALUE",
                "give projectId too, or write the subscription as projects/PROJECT/subscriptions/NAME.");
  }
  const std::string name = is_full_name
                               ? settings.subscription
                               : Format("projects/{}/subscriptions/{}", settings.project_id, settings.subscription);
  return std::make_unique<PubSubQueue>(settings, PercentEncode(name, "/-_.~:"));
}

}  // namespace lakeload
