#include <aws/sqs/SQSClient.h>
#include <aws/sqs/model/DeleteMessageBatchRequest.h>
#include <aws/sqs/model/ReceiveMessageRequest.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>

#include "base/text.h"
#include "cloud/aws.h"
#include "cloud/queue.h"

namespace lakeload {
namespace {

namespace sqs = Aws::SQS::Model;

constexpr int kMostInARequest = 10;

// Of https://sqs.REGION.amazonaws.com/account/name. Empty for any other URL.
std::string RegionOf(std::string_view url) {
  const std::vector<std::string_view> parts = Split(url, '/');
  const std::vector<std::string_view> names = Split(parts.size() > 2 ? parts[2] : "", '.');
  return std::string(names.size() >= 4 && names[0] == "sqs" && names[2] == "amazonaws" ? names[1] : "");
}

Failure SqsFailure(const Aws::SQS::SQSError& error) {
  // SQS answers 400 to both.
  if (error.GetErrorType() == Aws::SQS::SQSErrors::QUEUE_DOES_NOT_EXIST ||
      error.GetExceptionName().contains("NonExistentQueue"))
    return Fail(kPathNotFound, "it does not exist.");
  if (error.GetExceptionName().contains("Throttl")) return Fail(kUnavailable, "{}", error.GetExceptionName());
  return AwsFailure(error);
}

class SqsQueue final : public MessageQueue {
 public:
  SqsQueue(QueueSettings settings, const Aws::Client::ClientConfiguration& configuration, Clock& clock)
      : settings_(std::move(settings)), configuration_(configuration), clock_(clock) {}

  Result<std::vector<QueueMessage>> Receive(bool may_wait) override {
    sqs::ReceiveMessageRequest request;
    request.WithQueueUrl(settings_.queue_url)
        .WithMaxNumberOfMessages(kMostInARequest)
        .SetWaitTimeSeconds(may_wait ? 1 : 0);
    TRY(Connect());
    const sqs::ReceiveMessageOutcome outcome = client_->ReceiveMessage(request);
    if (!outcome.IsSuccess()) return SqsFailure(outcome.GetError());
    std::vector<QueueMessage> messages;
    for (const sqs::Message& message : outcome.GetResult().GetMessages())
      messages.push_back({message.GetMessageId(), message.GetReceiptHandle(), message.GetBody()});
    return messages;
  }

  Status Acknowledge(std::span<const QueueMessage> messages) override {
    sqs::DeleteMessageBatchRequest request;
    request.SetQueueUrl(settings_.queue_url);
    for (const QueueMessage& message : messages) {
      request.AddEntries(sqs::DeleteMessageBatchRequestEntry()
                             .WithId(std::to_string(request.GetEntries().size()))
                             .WithReceiptHandle(message.receipt));
    }
    TRY(Connect());
    // A message whose entry fails comes again.
    const sqs::DeleteMessageBatchOutcome outcome = client_->DeleteMessageBatch(request);
    return outcome.IsSuccess() ? Status() : SqsFailure(outcome.GetError());
  }

  [[nodiscard]] size_t most_acknowledged() const override { return kMostInARequest; }

 private:
  Status Connect() {
    if (client_ && clock_.NowMicros() < renewal_micros_) return {};
    auto credentials = AwsCredentials({.aws_access_key = settings_.aws_access_key,
                                       .aws_secret_key = settings_.aws_secret_key,
                                       .aws_session_token = settings_.aws_session_token});
    if (!settings_.role_arn.empty()) credentials = AwsCredentials(TRY(AssumeRole(credentials)));
    client_ = std::make_unique<Aws::SQS::SQSClient>(credentials, configuration_);
    return {};
  }

  Result<CloudAccess> AssumeRole(const std::shared_ptr<Aws::Auth::AWSCredentialsProvider>& own) {
    // The role's keys last for an hour.
    constexpr int64_t kRenewalMicros = int64_t{45} * 60 * 1'000'000;
    Aws::Client::ClientConfiguration configuration = AwsConfiguration("AWS_ENDPOINT_URL_STS");
    configuration.region = configuration_.region;
    if (!settings_.sts_endpoint.empty()) configuration.endpointOverride = settings_.sts_endpoint;
    Aws::STS::Model::AssumeRoleRequest request;
    request.SetRoleArn(settings_.role_arn);
    request.SetRoleSessionName(settings_.role_session_name.empty() ? "lakeload" : settings_.role_session_name);
    if (!settings_.role_external_id.empty()) request.SetExternalId(settings_.role_external_id);
    const auto outcome = Aws::STS::STSClient(own, configuration).AssumeRole(request);
    if (!outcome.IsSuccess()) return AwsFailure(outcome.GetError());
    renewal_micros_ = clock_.NowMicros() + kRenewalMicros;
    const Aws::STS::Model::Credentials& keys = outcome.GetResult().GetCredentials();
    return CloudAccess{keys.GetAccessKeyId(), keys.GetSecretAccessKey(), keys.GetSessionToken()};
  }

  QueueSettings settings_;
  Aws::Client::ClientConfiguration configuration_;
  Clock& clock_;
  std::unique_ptr<Aws::SQS::SQSClient> client_;
  int64_t renewal_micros_ = INT64_MAX;
};

}  // namespace

Result<std::unique_ptr<MessageQueue>> OpenSqs(const QueueSettings& settings, Clock& clock) {
  Aws::Client::ClientConfiguration configuration = AwsConfiguration("AWS_ENDPOINT_URL_SQS");
  const std::string region = settings.region.empty() ? RegionOf(settings.queue_url) : settings.region;
  if (!region.empty()) configuration.region = region;
  if (region.empty() && configuration.endpointOverride.empty()) {
    return Fail("INVALID_OPTIONS.INVALID_VALUE",
                "queueUrl must be like https://sqs.REGION.amazonaws.com/ACCOUNT/NAME. For another server, set "
                "AWS_ENDPOINT_URL_SQS.");
  }
  return std::make_unique<SqsQueue>(settings, configuration, clock);
}

}  // namespace lakeload
