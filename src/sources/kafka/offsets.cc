#include "sources/kafka/offsets.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "types/value.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr int kPositionVersion = 1;

Json Parse(std::string_view text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

bool IsBetween(const Json& number, int64_t least, int64_t most) {
  if (!number.is_number_integer() || (number.is_number_unsigned() && number.get<uint64_t>() > INT64_MAX)) return false;
  return number.get<int64_t>() >= least && number.get<int64_t>() <= most;
}

}  // namespace

int64_t CountOffsets(const OffsetRanges& ranges) {
  int64_t count = 0;
  for (const OffsetRange& range : ranges) count += range.size();
  return count;
}

void LimitRanges(OffsetRanges& ranges, int64_t most) {
  const int64_t total = CountOffsets(ranges);
  if (total <= most) return;
  for (OffsetRange& range : ranges) {
    const auto share = static_cast<int64_t>(Int128{range.size()} * most / total);
    range.to = std::min(range.to, range.from + std::max<int64_t>(share, 1));
  }
}

std::vector<OffsetRanges> DivideRanges(const OffsetRanges& ranges, int64_t count) {
  const int64_t each = (CountOffsets(ranges) + count - 1) / count;
  std::vector<OffsetRanges> shares;
  int64_t room = 0;
  for (OffsetRange rest : ranges) {
    while (rest.size() > 0) {
      if (room == 0) {
        shares.emplace_back();
        room = each;
      }
      const int64_t taken = std::min(room, rest.size());
      shares.back().push_back({rest.source, rest.from, rest.from + taken});
      rest.from += taken;
      room -= taken;
    }
  }
  return shares;
}

Result<PartitionOffsets> ParsePartitionOffsets(std::string_view json, int64_t least) {
  const Failure invalid =
      Fail("INVALID_OPTIONS", R"({} is not JSON such as {{"topic": {{"0": 23, "1": 42}}}}, with no number below {}.)",
           Quoted(json), least);
  const Json topics = Parse(json);
  if (!topics.is_object()) return invalid;
  PartitionOffsets offsets;
  for (const auto& [topic, partitions] : topics.items()) {
    if (!partitions.is_object()) return invalid;
    for (const auto& [key, offset] : partitions.items()) {
      const Json partition = Parse(key);
      if (!IsBetween(partition, 0, INT32_MAX) || !IsBetween(offset, least, INT64_MAX)) return invalid;
      offsets[{topic, partition.get<int32_t>()}] = offset.get<int64_t>();
    }
  }
  return offsets;
}

Result<std::set<TopicPartition>> ParseAssignment(std::string_view json) {
  const Failure invalid = Fail("INVALID_OPTIONS", R"({} is not JSON such as {{"topic": [0, 1]}}.)", Quoted(json));
  const Json topics = Parse(json);
  if (!topics.is_object() || topics.empty()) return invalid;
  std::set<TopicPartition> assigned;
  for (const auto& [topic, partitions] : topics.items()) {
    if (!partitions.is_array() || partitions.empty()) return invalid;
    for (const Json& partition : partitions) {
      if (!IsBetween(partition, 0, INT32_MAX)) return invalid;
      assigned.insert({topic, partition.get<int32_t>()});
    }
  }
  return assigned;
}

std::string KafkaPosition::ToJson() const {
  Json by_topic = Json::object();
  for (const auto& [source, offset] : offsets) by_topic[source.topic][std::to_string(source.partition)] = offset;
  Json json = {{"kafkaVersion", kPositionVersion}, {"offsets", by_topic}, {"topicIds", topic_ids}};
  if (!change_columns.empty()) json["changeColumns"] = change_columns;
  return json.dump();
}

Result<KafkaPosition> KafkaPosition::FromJson(std::string_view json) {
  constexpr std::string_view kUnreadable = "KAFKA_POSITION_UNREADABLE";
  return Catching(kUnreadable, "The stream's stored offsets are damaged", [&]() -> Result<KafkaPosition> {
    const Json stored = Json::parse(json);
    if (!stored.contains("kafkaVersion")) {
      return Fail(kUnreadable,
                  "This stream has so far read another source than Kafka. Start over with REFRESH ... FULL, or with a "
                  "new checkpoint.");
    }
    if (stored.at("kafkaVersion") != kPositionVersion)
      return Fail(kUnreadable, "A later Lakeload has stored this stream's offsets. Upgrade Lakeload.");
    return KafkaPosition{TRY(ParsePartitionOffsets(stored.at("offsets").dump(), 0)),
                         stored.at("topicIds").get<TopicIds>(), stored.value("changeColumns", "")};
  });
}

}  // namespace lakeload
