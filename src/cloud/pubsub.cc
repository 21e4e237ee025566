#include <curl/curl.h>
#include <google/cloud/oauth2/access_token_generator.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/google.h"
#include "cloud/object_store.h"
#include "cloud/queue.h"

// Pub/Sub's REST API. The SDK for it speaks only gRPC, which every start of the program would have to load.

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostInARequest = 1000;
constexpr int64_t kLongestSilenceSeconds = 30;

std::string KeyOf(const QueueSettings& settings) {
  if (!settings.gcp_key.empty() || settings.private_key.empty()) return settings.gcp_key;
  const Json account = {{"type", "service_account"},
                        {"client_email", settings.client_email},
                        {"private_key_id", settings.private_key_id},
                        {"private_key", ReplaceAll(settings.private_key, "\\n", "\n")}};
  return account.dump();
}

size_t AppendReply(const char* bytes, size_t /*one*/, size_t count, void* reply) {
  static_cast<std::string*>(reply)->append(bytes, count);
  return count;
}

class PubSubQueue final : public MessageQueue {
 public:
  PubSubQueue(const QueueSettings& settings, const std::string& name) {
    const std::string emulator = EnvironmentVariable("PUBSUB_EMULATOR_HOST");
    url_ = Format("{}/v1/{}:", emulator.empty() ? "https://pubsub.googleapis.com" : "http://" + emulator, name);
    if (emulator.empty())
      tokens_ = google::cloud::oauth2::MakeAccessTokenGenerator(*GoogleCredentials(KeyOf(settings)));
    curl_easy_setopt(curl_.get(), CURLOPT_CAINFO, TrustStore().c_str());
    curl_easy_setopt(curl_.get(), CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl_.get(), CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(curl_.get(), CURLOPT_WRITEFUNCTION, &AppendReply);
    curl_easy_setopt(curl_.get(), CURLOPT_WRITEDATA, &reply_);
    curl_easy_setopt(curl_.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  }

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
  Result<CURLcode> Send(const char* verb, const Json& body, int64_t longest_silence_seconds) {
    if (tokens_) {
      const auto token = tokens_->GetToken();
      if (!token) return ServiceFailure(0, "", token.status().message());
      curl_easy_setopt(curl_.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      curl_easy_setopt(curl_.get(), CURLOPT_XOAUTH2_BEARER, token->token.c_str());
    }
    curl_easy_setopt(curl_.get(), CURLOPT_URL, (url_ + verb).c_str());
    curl_easy_setopt(curl_.get(), CURLOPT_COPYPOSTFIELDS, body.dump().c_str());
    curl_easy_setopt(curl_.get(), CURLOPT_CONNECTTIMEOUT, longest_silence_seconds);
    curl_easy_setopt(curl_.get(), CURLOPT_LOW_SPEED_TIME, longest_silence_seconds);
    reply_.clear();
    return curl_easy_perform(curl_.get());
  }

  Result<Json> Post(const char* verb, const Json& body) { return Read(TRY(Send(verb, body, kLongestSilenceSeconds))); }

  Result<Json> PullAtOnce() { return Post("pull", {{"maxMessages", kMostInARequest}, {"returnImmediately", true}}); }

  // Pub/Sub holds the pull of an empty subscription for a minute or more, so this one hangs up. A message that is lost
  // that way comes again.
  Result<Json> PullWaiting() {
    const CURLcode outcome = TRY(Send("pull", {{"maxMessages", kMostInARequest}}, 1));
    // Only an answer tells an empty subscription from a server that is gone.
    return outcome == CURLE_OPERATION_TIMEDOUT ? PullAtOnce() : Read(outcome);
  }

  Result<Json> Read(CURLcode outcome) {
    if (outcome != CURLE_OK) return ServiceFailure(0, "", curl_easy_strerror(outcome));
    int64_t status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    // That is how a subscription with exactly-once delivery answers an expired receipt.
    if (status == 400 && reply_.contains("PERMANENT_FAILURE_INVALID_ACK_ID")) return Json::object();
    Json reply = Json::parse(reply_, nullptr, /*allow_exceptions=*/false);
    if (status == 200 && reply.is_object()) return reply;
    return ServiceFailure(static_cast<int>(status), "",
                          reply.is_object() ? reply.value("/error/message"_json_pointer, "") : "");
  }

  std::string url_;
  std::shared_ptr<google::cloud::oauth2::AccessTokenGenerator> tokens_;
  std::string reply_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{
      curl_slist_append(nullptr, "Content-Type: application/json"), &curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), &curl_easy_cleanup};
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
