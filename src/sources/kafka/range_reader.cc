#include "sources/kafka/range_reader.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.h"
#include "sources/kafka/client.h"

namespace lakeload {
namespace {

constexpr int kPollMillis = 100;
// After this much silence the cluster is asked whether the topics are still there.
constexpr int64_t kCheckMillis = 2000;

// librdkafka reports these, and fetches again by itself. Kafka's own client does not give up on them either.
constexpr std::array kPassingErrors = {RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT, RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION,
                                       RD_KAFKA_RESP_ERR_UNKNOWN,           RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED,
                                       RD_KAFKA_RESP_ERR__TRANSPORT,        RD_KAFKA_RESP_ERR__TIMED_OUT};

class RangeReader final : public BatchStream {
 public:
  RangeReader(std::shared_ptr<KafkaCluster> cluster, KafkaProjection projection,
              std::shared_ptr<std::atomic<int64_t>> count)
      : cluster_(std::move(cluster)), columns_(std::move(projection)), count_(std::move(count)) {}

  ~RangeReader() override {
    while (!unread_.empty()) Stop(unread_.begin());
  }

  Status Start(const OffsetRanges& ranges, const TopicIds& ids) {
    client_ = TRY(cluster_->Borrow());
    queue_.reset(rd_kafka_queue_new(client_->get()));
    for (const OffsetRange& range : ranges) {
      const auto& [name, partition] = range.source;
      Topic& topic = topics_[name];
      if (!topic.handle) topic = {TopicHandle(rd_kafka_topic_new(client_->get(), name.c_str(), nullptr)), ids.at(name)};
      if (!topic.handle || rd_kafka_consume_start_queue(topic.handle.get(), partition, range.from, queue_.get()) != 0)
        return ReadFailure(range, rd_kafka_err2str(rd_kafka_last_error()));
      unread_[{topic.handle.get(), partition}] = range;
    }
    return {};
  }

  Result<BatchPtr> Next() override {
    TRY(cluster_->monitor().CheckCancelled());
    for (int64_t silent_millis = 0; !unread_.empty() && !columns_.is_full();) {
      const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
          rd_kafka_consume_queue(queue_.get(), kPollMillis));
      const bool passes = message && std::ranges::contains(kPassingErrors, message->err);
      if (passes) trouble_ = rd_kafka_message_errstr(message.get());
      if (!message || passes) {
        TRY(Endure(silent_millis += kPollMillis));
      } else if (TRY(Take(*message))) {
        silent_millis = 0;
      }
    }
    if (unread_.empty() && client_) TRY(Close());
    if (columns_.rows() == 0) return nullptr;
    *count_ += columns_.rows();
    return columns_.Finish();
  }

 private:
  using TopicHandle = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;
  struct Topic {
    TopicHandle handle;
    std::string id;
  };
  using Unread = std::map<std::pair<rd_kafka_topic_t*, int32_t>, OffsetRange>;

  static Failure ReadFailure(const OffsetRange& range, std::string_view reason) {
    return Fail("KAFKA_READ_FAILED", "{} cannot be read at offset {}: {}", range.source.ToString(), range.from, reason);
  }

  void Stop(Unread::iterator range) {
    rd_kafka_consume_stop(range->first.first, range->first.second);
    unread_.erase(range);
  }

  // Whether it was a step forward.
  Result<bool> Take(const rd_kafka_message_t& message) {
    const auto found = unread_.find({message.rkt, message.partition});
    if (found == unread_.end()) return false;
    OffsetRange& range = found->second;
    if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      if (message.offset < range.from) return false;
      if (message.offset < range.to) TRY(columns_.Append(message, range.source.topic));
      range.from = message.offset + 1;
    } else if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      // This passes a gap at the range's end. A server that has less than that may still be catching up.
      if (message.offset < range.to) return false;
      range.from = range.to;
    } else {
      return Refuse(message, range);
    }
    if (range.size() <= 0) Stop(found);
    return true;
  }

  static Failure Refuse(const rd_kafka_message_t& message, const OffsetRange& range) {
    if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET || message.err == RD_KAFKA_RESP_ERR__LOG_TRUNCATION)
      return KafkaDataLoss(Format("{} lost offset {} while it was read.", range.source.ToString(), range.from));
    Failure failure = ReadFailure(range, rd_kafka_message_errstr(&message));
    if (message.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
      failure.error().error_class = "KAFKA_AUTHORIZATION_FAILED";
    return failure;
  }

  Status Endure(int64_t silent_millis) {
    TRY(cluster_->monitor().CheckCancelled());
    if (std::string trouble = client_->TakeTrouble().last; !trouble.empty()) trouble_ = std::move(trouble);
    if (silent_millis % kCheckMillis == 0) TRY(CheckTopics());
    if (silent_millis < cluster_->settings().outage_millis) return {};
    const OffsetRange& range = unread_.begin()->second;
    return Fail(kKafkaUnreachable, "Kafka at {} has not sent offset {} of {} within kafkaConsumer.pollTimeoutMs. {}",
                cluster_->settings().servers(), range.from, range.source.ToString(), trouble_);
  }

  Status CheckTopics() const {
    const std::vector<std::string> names(std::from_range, topics_ | std::views::keys);
    const KafkaTopics now = TRY(cluster_->Describe(names));
    for (const auto& [name, topic] : topics_) {
      if (!now.contains(name) || now.at(name).id != topic.id)
        return Fail("KAFKA_DATA_LOSS", "The topic {} was deleted while it was read.", Quoted(name));
    }
    return {};
  }

  Status Close() {
    queue_.reset();
    for (auto& [name, topic] : topics_) topic.handle.reset();
    cluster_->GiveBack(std::move(client_));
    return CheckTopics();
  }

  std::shared_ptr<KafkaCluster> cluster_;
  RecordColumns columns_;
  std::shared_ptr<std::atomic<int64_t>> count_;
  // It must outlive its topics and its queue.
  std::unique_ptr<KafkaClient> client_;
  std::map<std::string, Topic> topics_;
  KafkaQueue queue_;
  Unread unread_;
  std::string trouble_;
};

}  // namespace

Failure KafkaDataLoss(std::string_view what) {
  return Fail("KAFKA_DATA_LOSS", "{} To go on with what Kafka still has, set failOnDataLoss to false.", what);
}

Result<StreamPtr> ReadRanges(std::shared_ptr<KafkaCluster> cluster, const OffsetRanges& ranges, const TopicIds& ids,
                             KafkaProjection projection, std::shared_ptr<std::atomic<int64_t>> count) {
  auto reader = std::make_unique<RangeReader>(std::move(cluster), std::move(projection), std::move(count));
  TRY(reader->Start(ranges, ids));
  return reader;
}

}  // namespace lakeload
