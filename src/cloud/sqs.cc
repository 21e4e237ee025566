#include <aws/sqs/SQSClient.h>
#include <aws/sqs/model/DeleteMessageBatchRequest.h>
#include <aws/sqs/model/ReceiveMessageRequest.h>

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
  SqsQueue(std::string url, std::shared_ptr<AwsIdentity> identity,
           const Aws::Client::ClientConfiguration& configuration)
      : url_(std::move(url)), identity_(std::move(identity)), client_(identity_, configuration) {}

  Result<std::vector<QueueMessage>> Receive(bool may_wait) override {
    sqs::ReceiveMessageRequest request;
    request.WithQueueUrl(url_).WithMaxNumberOfMessages(kMostInARequest).SetWaitTimeSeconds(may_wait ? 1 : 0);
    TRY(identity_->Renew());
    const sqs::ReceiveMessageOutcome outcome = client_.ReceiveMessage(request);
    if (!outcome.IsSuccess()) return SqsFailure(outcome.GetError());
    std::vector<QueueMessage> messages;
    for (const sqs::Message& message : outcome.GetResult().GetMessages())
      messages.push_back({message.GetMessageId(), message.GetReceiptHandle(), message.GetBody()});
    return messages;
  }

  Status Acknowledge(std::span<const QueueMessage> messages) override {
    sqs::DeleteMessageBatchRequest request;
    request.SetQueueUrl(url_);
    for (const QueueMessage& message : messages) {
      request.AddEntries(sqs::DeleteMessageBatchRequestEntry()
                             .WithId(std::to_string(request.GetEntries().size()))
                             .WithReceiptHandle(message.receipt));
    }
    TRY(identity_->Renew());
    // A message whose entry fails comes again.
    const sqs::DeleteMessageBatchOutcome outcome = client_.DeleteMessageBatch(request);
    return outcome.IsSuccess() ? Status() : SqsFailure(outcome.GetError());
  }

  [[nodiscard]] size_t most_acknowledged() const override { return kMostInARequest; }

 private:
  std::string url_;
  std::shared_ptr<AwsIdentity> identity_;
  Aws::SQS::SQSClient client_;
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
  std::shared_ptr<AwsIdentity> identity = FindAwsIdentity({.aws_access_key = settings.aws_access_key,
                                                           .aws_secret_key = settings.aws_secret_key,
                                                           .aws_session_token = settings.aws_session_token});
  if (!settings.role_arn.empty()) {
    identity = InAwsRole(identity,
                         {settings.role_arn, settings.role_external_id, settings.role_session_name,
                          configuration.region, settings.sts_endpoint},
                         clock);
  }
  return std::make_unique<SqsQueue>(settings.queue_url, std::move(identity), configuration);
}

}  // namespace lakeload
