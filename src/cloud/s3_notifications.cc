#include "cloud/s3_notifications.h"

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/block_hash.h"
#include "base/text.h"
#include "cloud/aws_service.h"
#include "cloud/object_store.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;
using Parameters = std::map<std::string, std::string>;

constexpr std::string_view kOwnPrefix = "lakeload-";
constexpr std::string_view kSetupFailed = "CLOUD_NOTIFICATION_SETUP_FAILED";

// What each element of this name holds, as it is written. The services' XML has attributes only at its root.
std::vector<std::string_view> Elements(std::string_view xml, std::string_view name) {
  const std::string open = Format("<{}>", name);
  const std::string close = Format("</{}>", name);
  std::vector<std::string_view> contents;
  for (size_t at = xml.find(open); at != std::string_view::npos; at = xml.find(open, at)) {
    at += open.size();
    contents.push_back(xml.substr(at, xml.find(close, at) - at));
  }
  return contents;
}

std::string Element(std::string_view xml, std::string_view name) {
  const std::vector<std::string_view> all = Elements(xml, name);
  return all.empty() ? "" : std::string(Trim(all[0]));
}

std::string Digest(std::string_view text) { return Format("{:016x}", HashBlock(text)); }

// It ends before a wildcard, or a character that a rule would have to encode.
std::string PrefixOf(std::string_view key) {
  const auto is_plain = [](char c) { return IsAsciiLetter(c) || IsDigit(c) || std::string_view("-._/").contains(c); };
  const std::string plain(key.begin(), std::ranges::find_if_not(key, is_plain));
  return plain.size() == key.size() && !key.empty() ? plain + '/' : plain;
}

std::string PolicyFor(std::string_view service, std::string_view action, const std::string& resource,
                      const std::string& sender) {
  Json statement = {{"Effect", "Allow"}, {"Action", action}, {"Resource", resource}};
  statement["Principal"]["Service"] = service;
  statement["Condition"]["ArnEquals"]["aws:SourceArn"] = sender;
  return Json{{"Version", "2012-10-17"}, {"Statement", Json::array({statement})}}.dump();
}

struct OwnRule {
  /// The whole element.
  std::string xml;
  std::string topic;
  std::string prefix;
};

std::vector<OwnRule> OwnRules(std::string_view rules) {
  std::vector<OwnRule> own;
  for (const std::string_view rule : Elements(rules, "TopicConfiguration")) {
    if (!Element(rule, "Id").starts_with(kOwnPrefix)) continue;
    own.push_back(
        {Format("<TopicConfiguration>{}</TopicConfiguration>", rule), Element(rule, "Topic"), Element(rule, "Value")});
  }
  return own;
}

class Notifications {
 public:
  Notifications(const QueueSettings& settings, const std::string& root, Clock& clock, const Monitor& monitor)
      : login_{settings.region,
               "",
               settings.aws_access_key,
               settings.aws_secret_key,
               settings.aws_session_token,
               settings.role_arn,
               settings.role_external_id,
               settings.role_session_name,
               settings.sts_endpoint},
        root_(root),
        bucket_(CloudUrl::Of(root).bucket),
        prefix_(PrefixOf(CloudUrl::Of(root).key)),
        clock_(clock),
        monitor_(monitor) {}

  Status SetUp(const std::string& stream, QueueSettings& settings) {
    const std::string rules = TRY(ReadRules());
    const std::optional<OwnRule> rule = CoveringRule(rules);
    const std::string name = Format("{}{}", kOwnPrefix, Digest(bucket_ + '/' + (rule ? rule->prefix : prefix_)));
    const std::string topic = Element(TRY(Sns("CreateTopic", {{"Name", name}})), "TopicArn");
    const std::string bucket_arn = Format("{}:s3:::{}", topic.substr(0, topic.find(":sns:")), bucket_);
    TRY(Sns("SetTopicAttributes",
            {{"TopicArn", topic},
             {"AttributeName", "Policy"},
             {"AttributeValue", PolicyFor("s3.amazonaws.com", "SNS:Publish", topic, bucket_arn)}}));
    if (const Status added = rule ? Status() : AddRule(name, topic); !added) {
      std::ignore = RemoveIfUnused(topic);
      return added;
    }
    settings.queue_url = TRY(Sqs("CreateQueue", {{"QueueName", QueueName(stream)}})).value("QueueUrl", "");
    settings.region = login_.region;
    const std::string queue_arn =
        ReplaceAll(topic.substr(0, topic.rfind(':') + 1), ":sns:", ":sqs:") + QueueName(stream);
    TRY(Sqs("SetQueueAttributes",
            {{"QueueUrl", settings.queue_url},
             {"Attributes", {{"Policy", PolicyFor("sns.amazonaws.com", "SQS:SendMessage", queue_arn, topic)}}}}));
    TRY(Sns("Subscribe", {{"TopicArn", topic}, {"Protocol", "sqs"}, {"Endpoint", queue_arn}}));
    return {};
  }

  Status TearDown(const std::string& stream) {
    const std::string name = QueueName(stream);
    if (const std::optional<OwnRule> rule = CoveringRule(TRY(ReadRules()))) {
      for (const auto& [subscription, queue_arn] : TRY(Subscriptions(rule->topic))) {
        if (queue_arn.contains(':' + name)) TRY(Sns("Unsubscribe", {{"SubscriptionArn", subscription}}));
      }
      TRY(RemoveIfUnused(rule->topic));
    }
    for (const Json& url : TRY(Sqs("ListQueues", {{"QueueNamePrefix", name}})).value("QueueUrls", Json::array())) {
      // SQS lists a queue for up to a minute after its deletion.
      if (TRY(IfFound(Sqs("DeleteQueue", {{"QueueUrl", url}}))))
        monitor_.Notice(Format("Removed the queue {}.", url.get<std::string>()));
    }
    return {};
  }

  // Runs a task alone, as S3 replaces all of a bucket's rules at once.
  template <typename Task>
  Status Run(std::string_view action, Task task) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    const Status status = Catching("IO_ERROR", "a reply cannot be read", task);
    if (status || status.error().kind == ErrorKind::kCancelled) return status;
    return Fail(kSetupFailed, "Cannot {} the notifications for {}: {}", action, root_,
                login_.Scrubbed(status.error().message));
  }

 private:
  [[nodiscard]] std::string QueueName(const std::string& stream) const {
    return Format("{}{}-{}", kOwnPrefix, Digest(root_), stream.empty() ? "" : Digest(stream));
  }

  [[nodiscard]] std::optional<OwnRule> CoveringRule(std::string_view rules) const {
    for (const OwnRule& rule : OwnRules(rules)) {
      if (prefix_.starts_with(rule.prefix)) return rule;
    }
    return std::nullopt;
  }

  Result<std::string> Send(const std::string& service, std::string_view action, const AwsRequest& request) {
    Result<std::string> body = WithRetries(clock_, [&]() -> Result<std::string> {
      TRY(monitor_.CheckCancelled());
      std::unique_ptr<AwsService>& client = clients_[service];
      if (!client) client = TRY(AwsService::Open(service, login_, clock_));
      AwsReply reply = TRY(client->Send(request));
      // The topic must be in the bucket's region.
      const std::string home = service == "s3" ? reply.headers["x-amz-bucket-region"] : "";
      if (!home.empty() && std::exchange(login_.region, home) != home) {
        clients_.clear();
        if (reply.status >= 300) return Fail(kUnavailable, "the bucket is in {}", home);
      }
      if (reply.status < 300) return std::move(reply.body);
      const Json json = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
      const std::string code = json.is_object() ? json.value("__type", "") : Element(reply.body, "Code");
      if (code.contains("Throttl") || code == "OperationAborted") return Fail(kUnavailable, "{}", code);
      if (code.contains("QueueDoesNotExist") || code.contains("NonExistentQueue"))
        return Fail(kPathNotFound, "{}", code);
      return ServiceFailure(reply.status, code,
                            json.is_object() ? json.value("message", "") : Element(reply.body, "Message"));
    });
    return body ? body : Fail(body.error(), "{}:{} failed with {}", service, action, body.error().message);
  }

  Result<std::string> Sns(const std::string& action, const Parameters& parameters) {
    AwsRequest request{.headers = {{"content-type", "application/x-www-form-urlencoded"}},
                       .body = "Version=2010-03-31&Action=" + action};
    for (const auto& [key, value] : parameters) request.body += Format("&{}={}", key, PercentEncode(value, "-._~"));
    return Send("sns", action, request);
  }

  Result<Json> Sqs(const std::string& action, const Json& body) {
    const AwsRequest request{
        .headers = {{"content-type", "application/x-amz-json-1.0"}, {"x-amz-target", "AmazonSQS." + action}},
        .body = body.dump()};
    const std::string reply = TRY(Send("sqs", action, request));
    return reply.empty() ? Json::object() : Json::parse(reply);
  }

  // What the root element holds. It stays text, so that rules of kinds that are unknown here are kept too.
  Result<std::string> ReadRules() {
    // Only a listing is sure to name the bucket's region, even if it is refused.
    if (!std::exchange(has_asked_region_, true))
      std::ignore = Send("s3", "ListBucket", {AwsRequest::Method::kGet, Format("/{}?max-keys=0", bucket_)});
    const std::string xml =
        TRY(Send("s3", "GetBucketNotification", {AwsRequest::Method::kGet, Format("/{}?notification=", bucket_)}));
    const size_t open = xml.find('>', xml.find("<NotificationConfiguration"));
    if (open != std::string::npos && xml[open - 1] == '/') return "";
    const size_t close = xml.rfind("</NotificationConfiguration>");
    if (open == std::string::npos || close == std::string::npos)
      return Fail("IO_ERROR", "the bucket's rules cannot be read, so they are left as they are.");
    return xml.substr(open + 1, close - open - 1);
  }

  Status WriteRules(const std::string& rules) {
    const std::string xml = Format(
        R"(<NotificationConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{}</NotificationConfiguration>)",
        rules);
    TRY(Send(
        "s3", "PutBucketNotification",
        {AwsRequest::Method::kPut, Format("/{}?notification=", bucket_), {{"content-type", "application/xml"}}, xml}));
    return {};
  }

  Status AddRule(const std::string& id, const std::string& topic) {
    constexpr int kMostAttempts = 5;
    const std::string filter = Format(
        "<Filter><S3Key><FilterRule><Name>prefix</Name><Value>{}</Value></FilterRule></S3Key></Filter>", prefix_);
    const std::string rule = Format(
        "<TopicConfiguration><Id>{}</Id><Topic>{}</Topic><Event>s3:ObjectCreated:*</Event>{}</TopicConfiguration>", id,
        topic, prefix_.empty() ? "" : filter);
    // Another process may write the rules at the same time.
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      const std::string rules = TRY(ReadRules());
      if (CoveringRule(rules)) return {};
      const Status written = WriteRules(rule + rules);
      if (written) continue;
      if (!written.error().message.contains("overlap")) return written;
      return Fail(kSetupFailed,
                  "another rule of the bucket has events for these files, and S3 allows only one. Subscribe a queue to "
                  "that rule's topic and name it in queueUrl, or leave useNotifications out.");
    }
    return Fail(kSetupFailed, "the bucket does not keep the new rule.");
  }

  // The endpoints, by the subscriptions' ARNs.
  Result<Parameters> Subscriptions(const std::string& topic) {
    Parameters found;
    Parameters request = {{"TopicArn", topic}};
    do {
      const std::string page = TRY(IfFound(Sns("ListSubscriptionsByTopic", request))).value_or("");
      for (const std::string_view member : Elements(page, "member"))
        found[Element(member, "SubscriptionArn")] = Element(member, "Endpoint");
      request["NextToken"] = Element(page, "NextToken");
    } while (!request["NextToken"].empty());
    return found;
  }

  Status RemoveIfUnused(const std::string& topic) {
    if (!TRY(Subscriptions(topic)).empty()) return {};
    const std::string rules = TRY(ReadRules());
    for (const OwnRule& rule : OwnRules(rules)) {
      if (rule.topic == topic) TRY(WriteRules(ReplaceAll(rules, rule.xml, "")));
    }
    TRY(Sns("DeleteTopic", {{"TopicArn", topic}}));
    return {};
  }

  AwsLogin login_;
  std::string root_;
  std::string bucket_;
  std::string prefix_;
  Clock& clock_;
  const Monitor& monitor_;
  std::map<std::string, std::unique_ptr<AwsService>> clients_;
  bool has_asked_region_ = false;
};

}  // namespace

Status SetUpS3Notifications(QueueSettings& settings, const std::string& root, const std::string& stream, Clock& clock,
                            const Monitor& monitor) {
  Notifications notifications(settings, root, clock, monitor);
  return notifications.Run("set up", [&] { return notifications.SetUp(stream, settings); });
}

Status TearDownS3Notifications(const QueueSettings& settings, const std::string& root, const std::string& stream,
                               Clock& clock, const Monitor& monitor) {
  Notifications notifications(settings, root, clock, monitor);
  return notifications.Run("remove", [&] { return notifications.TearDown(stream); });
}

}  // namespace lakeload
