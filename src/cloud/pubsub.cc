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
constexpr std::chrono::seconds kLongestSilence(30);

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
                                    google::cloud::Options().set<google::cloud::UnifiedCredentialsOption>(credentials));
}

class PubSubQueue final : public MessageQueue {
 public:
  PubSubQueue(const QueueSettings& settings, std::string name) : client_(Connect(settings)), name_(std::move(name)) {}

  Result<std::vector<QueueMessage>> Receive(bool may_wait) override {
    // A pull that returns at once may give nothing despite a backlog, so it only serves for a quick look.
    const Json reply = TRY(may_wait ? PullWaiting() : PullAtOnce());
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
  using Response = google::cloud::StatusOr<std::unique_ptr<rest::RestResponse>>;

  Response Send(std::string_view verb, const Json& body, std::chrono::seconds longest_silence) {
    rest::RestRequest request(Format("v1/{}:{}", name_, verb));
    request.AddHeader("content-type", "application/json");
    rest::RestContext context(google::cloud::Options().set<rest::TransferStallTimeoutOption>(longest_silence));
    const std::string payload = body.dump();
    return client_->Post(context, request, {absl::Span<const char>(payload)});
  }

  Result<Json> Post(std::string_view verb, const Json& body) { return Read(Send(verb, body, kLongestSilence)); }

  Result<Json> PullAtOnce() { return Post("pull", {{"maxMessages", kMostInARequest}, {"returnImmediately", true}}); }

  // Pub/Sub holds the pull of an empty subscription for a minute or more, so this one hangs up. A message that is lost
  // that way comes again.
  Result<Json> PullWaiting() {
    Response response = Send("pull", {{"maxMessages", kMostInARequest}}, std::chrono::seconds(1));
    if (response || response.status().code() != google::cloud::StatusCode::kDeadlineExceeded)
      return Read(std::move(response));
    // Only an answer tells an empty subscription from a server that is gone.
    return PullAtOnce();
  }

  static Result<Json> Read(Response response) {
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
