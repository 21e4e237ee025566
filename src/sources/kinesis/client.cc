#include "sources/kinesis/client.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/random.h"
#include "base/sleep.h"
#include "base/text.h"
#include "cloud/object_store.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr ErrorClass kExpired{"KINESIS_ITERATOR_EXPIRED", ErrorKind::kConditionFailed};
// How long a service is waited for that has never answered, and one that has.
constexpr int64_t kConnectMicros = 3'000'000;
constexpr int64_t kOutageMicros = 120'000'000;

std::string TextAt(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

int64_t MillisOf(const Json& seconds) { return std::llround(seconds.get<double>() * 1000); }

Failure FailureOf(const AwsReply& reply) {
  const Json body = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  std::string code = TextAt(body, "__type");
  code.erase(0, code.find('#') + 1);
  const std::string message = TextAt(body, "message") + TextAt(body, "Message");
  if (code == "ExpiredIteratorException") return Fail(kExpired, "{}", code);
  if (code == "ResourceNotFoundException")
    return Fail("KINESIS_STREAM_NOT_FOUND", "{} Check streamName and the region.", message);
  // The last is a time that the service's clock is about to reach.
  if (code.contains("Exceeded") || code.contains("Throttl") || message.contains("currentTimestampInMillis"))
    return Fail(kUnavailable, "{}: {}", code, message);
  // The message can quote the signed headers.
  if (code.contains("Signature") || code.contains("Token") || code.contains("UnrecognizedClient"))
    return Fail(kAccessDenied, "{}. Check the keys, and this machine's clock.", code);
  if (code.contains("AccessDenied")) return Fail(kAccessDenied, "{}: {}", code, message);
  return ServiceFailure(reply.status, code, message);
}

template <typename Read>
auto Reading(const AwsReply& reply, Read read) {
  return Catching("IO_ERROR", "Kinesis gave a reply that cannot be read",
                  [&] { return read(Json::parse(reply.body)); });
}

}  // namespace

Result<std::shared_ptr<KinesisClient>> KinesisClient::Open(KinesisCall call, Clock& clock, const Monitor& monitor) {
  std::unique_ptr<AwsService> service = TRY(AwsService::Open("kinesis", call.login, clock));
  return std::make_shared<KinesisClient>(std::move(call), std::move(service), clock, monitor);
}

Status KinesisClient::SleepUntil(int64_t micros) const {
  return SleepUnlessCancelled(clock_, monitor_, micros - clock_.NowMicros());
}

Result<AwsReply> KinesisClient::Call(std::string_view operation, const std::string& stream, const Json& body) {
  constexpr int64_t kLongestPauseMicros = 2'000'000;
  const AwsRequest request{.headers = {{"content-type", "application/x-amz-json-1.1"},
                                       {"x-amz-target", Format("Kinesis_20131202.{}", operation)}},
                           .body = body.dump()};
  const int64_t started = clock_.NowMicros();
  for (int64_t pause = 50'000;; pause = std::min(2 * pause, kLongestPauseMicros)) {
    TRY(monitor_.CheckCancelled());
    Result<AwsReply> reply = service_->Send(request);
    if (reply && reply->status == 200) return reply;
    const Error error = reply ? FailureOf(*reply).error() : reply.error();
    if (error.kind != ErrorKind::kUnavailable ||
        clock_.NowMicros() - started > (service_->has_answered() ? kOutageMicros : kConnectMicros)) {
      return Fail(error.kind == ErrorKind::kUnavailable ? "KINESIS_UNAVAILABLE" : ErrorClass(error), "{}",
                  call_.login.Scrubbed(Format("Cannot read the Kinesis stream {} at {}: {}", Quoted(stream),
                                              service_->url(), error.message)));
    }
    // So that throttled readers do not return together.
    TRY(SleepUntil(clock_.NowMicros() + pause + static_cast<int64_t>(RandomBits() % static_cast<uint64_t>(pause))));
  }
}

Result<KinesisExtent> KinesisClient::Describe(const std::string& stream) {
  const AwsReply reply = TRY(Call("DescribeStreamSummary", stream, {{"StreamName", stream}}));
  return Reading(reply, [&](const Json& json) -> Result<KinesisExtent> {
    const Json& summary = json.at("StreamDescriptionSummary");
    return KinesisExtent{stream, MillisOf(summary.at("StreamCreationTimestamp")),
                         summary.at("RetentionPeriodHours").get<int64_t>()};
  });
}

Status KinesisClient::ListShards(KinesisExtent& extent) {
  extent.shards.clear();
  std::string token;
  do {
    const AwsReply reply = TRY(Call("ListShards", extent.name,
                                    token.empty() ? Json{{"StreamName", extent.name}} : Json{{"NextToken", token}}));
    // This machine's clock is finer, and counts as far as the service's agrees with it.
    const int64_t now = clock_.NowMicros();
    const int64_t date = reply.date_micros.value_or(now);
    extent.now_millis = std::clamp(now, date, date + 1'000'000) / 1000;
    TRY(Reading(reply, [&](const Json& json) -> Status {
      for (const Json& listed : json.at("Shards")) {
        KinesisShard shard{listed.at("ShardId").get<std::string>(),
                           {TextAt(listed, "ParentShardId"), TextAt(listed, "AdjacentParentShardId")},
                           !TextAt(listed.at("SequenceNumberRange"), "EndingSequenceNumber").empty()};
        std::erase(shard.parents, "");
        extent.shards.push_back(std::move(shard));
      }
      token = TextAt(json, "NextToken");
      return {};
    }));
  } while (!token.empty());
  // Ids rise, so parents come before their children.
  std::ranges::sort(extent.shards, {}, &KinesisShard::id);
  return {};
}

Result<KinesisExtent> KinesisClient::Survey(const std::string& stream) {
  KinesisExtent extent = TRY(Describe(stream));
  TRY(ListShards(extent));
  return extent;
}

Result<std::string> KinesisClient::IteratorAt(const ShardPlace& place) {
  Json body = {{"StreamName", place.stream}, {"ShardId", place.shard}, {"ShardIteratorType", "TRIM_HORIZON"}};
  if (!place.after_sequence.empty()) {
    body["ShardIteratorType"] = "AFTER_SEQUENCE_NUMBER";
    body["StartingSequenceNumber"] = place.after_sequence;
  } else if (place.from_millis > 0) {
    body["ShardIteratorType"] = "AT_TIMESTAMP";
    body["Timestamp"] = static_cast<double>(place.from_millis) / 1000;
  }
  return Reading(TRY(Call("GetShardIterator", place.stream, body)),
                 [](const Json& json) -> Result<std::string> { return json.at("ShardIterator").get<std::string>(); });
}

Result<std::optional<KinesisPage>> KinesisClient::Fetch(const std::string& stream, const std::string& iterator,
                                                        int64_t limit) {
  const Result<AwsReply> reply = Call("GetRecords", stream, {{"ShardIterator", iterator}, {"Limit", limit}});
  if (FailedWith(reply, kExpired.kind)) return std::nullopt;
  if (!reply) return Failure(reply.error());
  return Reading(*reply, [](const Json& json) -> Result<std::optional<KinesisPage>> {
    KinesisPage page{{}, TextAt(json, "NextShardIterator"), json.value("MillisBehindLatest", int64_t{0}) > 0};
    for (const Json& record : json.at("Records")) {
      page.records.push_back({record.at("SequenceNumber").get<std::string>(), TextAt(record, "PartitionKey"),
                              arrow::util::base64_decode(record.at("Data").get_ref<const std::string&>()),
                              MillisOf(record.at("ApproximateArrivalTimestamp"))});
    }
    return page;
  });
}

}  // namespace lakeload
