#include "sources/kinesis/position.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr int64_t kMostStaleMillis = 15 * 60'000;

}  // namespace

std::string KinesisPositionToJson(const KinesisPosition& position) {
  Json streams = Json::object();
  for (const auto& [name, stream] : position) {
    Json shards = Json::object();
    for (const auto& [id, shard] : stream.shards)
      shards[id] = {{"sequence", shard.sequence}, {"through", shard.through_millis}, {"finished", shard.is_finished}};
    streams[name] = {{"created", stream.created_millis},
                     {"retentionHours", stream.retention_hours},
                     {"from", stream.from_millis},
                     {"shards", std::move(shards)}};
  }
  return Json{{"kinesisVersion", kVersion}, {"streams", std::move(streams)}}.dump();
}

Result<KinesisPosition> KinesisPositionFromJson(const std::string& text) {
  constexpr std::string_view kUnknown = "STREAM_POSITION_UNKNOWN";
  return Catching(kUnknown, "The stream's stored position is damaged", [&]() -> Result<KinesisPosition> {
    const Json json = Json::parse(text);
    KinesisPosition position;
    if (json.empty()) return position;
    if (json.value("kinesisVersion", 0) != kVersion) {
      return Fail(kUnknown,
                  "The stream's stored position is of another source than Kinesis, or of a newer Lakeload. Start it "
                  "over, with REFRESH ... FULL or a new checkpoint.");
    }
    for (const auto& [name, stored] : json.at("streams").items()) {
      StreamPosition& stream = position[name] = {stored.at("created"), stored.at("retentionHours"), stored.at("from")};
      for (const auto& [id, shard] : stored.at("shards").items())
        stream.shards[id] = {shard.at("sequence"), shard.at("through"), shard.at("finished")};
    }
    return position;
  });
}

bool IsAdvance(const KinesisPosition& before, const KinesisPosition& after) {
  const auto is_same_shard = [](const auto& old, const auto& now) {
    return old.first == now.first && old.second.sequence == now.second.sequence &&
           old.second.is_finished == now.second.is_finished &&
           now.second.through_millis - old.second.through_millis < kMostStaleMillis;
  };
  return !std::ranges::equal(before, after, [&](const auto& old, const auto& now) {
    return old.first == now.first && old.second.created_millis == now.second.created_millis &&
           old.second.retention_hours == now.second.retention_hours &&
           std::ranges::equal(old.second.shards, now.second.shards, is_same_shard);
  });
}

}  // namespace lakeload
