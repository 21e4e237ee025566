#include "sources/kafka/cluster.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <thread>

#include "base/text.h"
#include "sources/kafka/client.h"

namespace lakeload {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Short at first, as a refused login and a cancellation are seen only between attempts.
constexpr int kFirstAttemptMillis = 500;
constexpr int kLongestAttemptMillis = 4000;
// Time to try each address of a host, before refused connections count as the answer.
constexpr milliseconds kRefusalsTime(3000);
constexpr milliseconds kPause(100);

Failure FailureOf(rd_kafka_resp_err_t code, std::string_view subject) {
  const bool is_denied = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
  const bool is_misnamed = code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION || code == RD_KAFKA_RESP_ERR__INVALID_ARG;
  return Fail(is_denied     ? "KAFKA_AUTHORIZATION_FAILED"
              : is_misnamed ? "INVALID_OPTIONS"
                            : kKafkaUnreachable,
              "{}: {}", subject, rd_kafka_err2str(code));
}

Result<std::vector<std::string>> RequestNames(const KafkaClient& client, int timeout_millis) {
  Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata;
  const rd_kafka_resp_err_t code = rd_kafka_metadata(client.get(), 1, nullptr, std::out_ptr(metadata), timeout_millis);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return FailureOf(code, "Listing topics");
  std::vector<std::string> names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) names.emplace_back(topic.topic);
  return names;
}

KafkaTopic TopicOf(const rd_kafka_TopicDescription_t* description) {
  size_t partitions = 0;
  rd_kafka_TopicDescription_partitions(description, &partitions);
  const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(description);
  const bool has_id = rd_kafka_Uuid_most_significant_bits(id) != 0 || rd_kafka_Uuid_least_significant_bits(id) != 0;
  return {has_id ? rd_kafka_Uuid_base64str(id) : "", static_cast<int32_t>(partitions),
          rd_kafka_TopicDescription_is_internal(description) != 0};
}

Result<KafkaTopics> RequestTopics(const KafkaClient& client, const std::vector<std::string>& names,
                                  int timeout_millis) {
  std::vector<const char*> texts(names.size());
  std::ranges::transform(names, texts.begin(), &std::string::c_str);
  const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> wanted(
      rd_kafka_TopicCollection_of_topic_names(texts.data(), texts.size()));
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_DESCRIBETOPICS));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), timeout_millis, nullptr, 0);
  const KafkaQueue queue(rd_kafka_queue_new(client.get()));
  rd_kafka_DescribeTopics(client.get(), wanted.get(), options.get(), queue.get());
  const Owned<rd_kafka_event_t, rd_kafka_event_destroy> reply(rd_kafka_queue_poll(queue.get(), 2 * timeout_millis));
  const rd_kafka_resp_err_t code = reply ? rd_kafka_event_error(reply.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return FailureOf(code, "Describing topics");
  size_t count = 0;
  const auto** described =
      rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(reply.get()), &count);
  KafkaTopics topics;
  for (const rd_kafka_TopicDescription_t* description : std::span(described, count)) {
    const std::string name = rd_kafka_TopicDescription_name(description);
    const rd_kafka_resp_err_t own = rd_kafka_error_code(rd_kafka_TopicDescription_error(description));
    if (own == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    if (own != RD_KAFKA_RESP_ERR_NO_ERROR) return FailureOf(own, "The topic " + Quoted(name));
    topics[name] = TopicOf(description);
  }
  return topics;
}

Result<PartitionOffsets> RequestOffsets(const KafkaClient& client, const PartitionOffsets& times, int timeout_millis) {
  const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
      rd_kafka_topic_partition_list_new(static_cast<int>(times.size())));
  for (const auto& [source, time] : times)
    rd_kafka_topic_partition_list_add(list.get(), source.topic.c_str(), source.partition)->offset = time;
  const rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client.get(), list.get(), timeout_millis);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return FailureOf(code, "Listing offsets");
  PartitionOffsets offsets;
  for (const rd_kafka_topic_partition_t& found : std::span(list->elems, list->cnt)) {
    const TopicPartition source{found.topic, found.partition};
    if (found.err != RD_KAFKA_RESP_ERR_NO_ERROR) return FailureOf(found.err, source.ToString());
    if (found.offset < 0 && times.at(source) < 0)
      return FailureOf(RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE, source.ToString());
    offsets[source] = found.offset;
  }
  return offsets;
}

}  // namespace

KafkaCluster::KafkaCluster(KafkaSettings settings, const Monitor& monitor)
    : settings_(std::move(settings)), monitor_(monitor) {}

KafkaCluster::~KafkaCluster() = default;

template <typename T>
Result<T> KafkaCluster::Ask(const std::function<Result<T>(KafkaClient&, int)>& request) {
  const auto started = steady_clock::now();
  const milliseconds limit(has_answered_ ? settings_.outage_millis : settings_.connect_millis);
  std::unique_ptr<KafkaClient> client = TRY(Borrow());
  std::string cause;
  bool is_refused = false;
  for (int timeout = kFirstAttemptMillis;; timeout = std::min(2 * timeout, kLongestAttemptMillis)) {
    const auto attempted = steady_clock::now();
    const int64_t left = std::chrono::ceil<milliseconds>(started + limit - attempted).count();
    const milliseconds allowed(std::clamp<int64_t>(left, kPause.count(), timeout));
    Result<T> answer = request(*client, static_cast<int>(allowed.count()));
    const KafkaClient::Trouble trouble = client->TakeTrouble();
    if (answer || answer.error().kind != ErrorKind::kUnavailable) {
      has_answered_ = true;
      GiveBack(std::move(client));
      return answer;
    }
    TRY(monitor_.CheckCancelled());
    if (!has_answered_ && !trouble.error_class.empty())
      return Fail(trouble.error_class.c_str(), "Kafka at {} cannot be used: {}", settings_.servers(), trouble.last);
    if (!trouble.last.empty()) cause = trouble.last;
    is_refused |= trouble.all_servers_down && !has_answered_;
    const auto now = steady_clock::now();
    if (now - started >= (is_refused ? std::min(limit, kRefusalsTime) : limit)) {
      return Fail(kKafkaUnreachable,
                  "Kafka at {} does not answer. Check the address and kafka.security.protocol. The last error: {}",
                  settings_.servers(), cause.empty() ? answer.error().message : cause);
    }
    // A failure before the time is up may come from what the client remembers of the cluster.
    if (has_answered_ && now - attempted < allowed / 2) client = TRY(KafkaClient::Open(settings_));
    std::this_thread::sleep_for(kPause);
  }
}

Result<std::vector<std::string>> KafkaCluster::ListTopics() { return Ask<std::vector<std::string>>(RequestNames); }

Result<KafkaTopics> KafkaCluster::Describe(const std::vector<std::string>& names) {
  if (names.empty()) return KafkaTopics();
  KafkaTopics topics =
      TRY(Ask<KafkaTopics>([&](KafkaClient& client, int timeout) { return RequestTopics(client, names, timeout); }));
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, topic] : topics) {
    // Clients are slow to learn that a topic has grown or is a new one.
    if (described_.contains(name) && described_[name] != topic) idle_.clear();
    described_[name] = topic;
  }
  return topics;
}

Result<PartitionOffsets> KafkaCluster::OffsetsAt(const PartitionOffsets& times) {
  if (times.empty()) return times;
  return Ask<PartitionOffsets>(
      [&](KafkaClient& client, int timeout) { return RequestOffsets(client, times, timeout); });
}

Result<std::unique_ptr<KafkaClient>> KafkaCluster::Borrow() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return KafkaClient::Open(settings_);
  std::unique_ptr<KafkaClient> client = std::move(idle_.back());
  idle_.pop_back();
  return client;
}

void KafkaCluster::GiveBack(std::unique_ptr<KafkaClient> client) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(client));
}

}  // namespace lakeload
