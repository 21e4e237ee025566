#include "sources/log/position.h"

#include <nlohmann/json.hpp>

namespace lakeload {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableShape, id, columns, drops, files, definitions, partitions, labels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LogPosition, source, selection, offset, origin, sequence, shape, stale)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(IdleSpan, offset, sequence, through, origin)

namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr std::string_view kDamaged = "DELTA_STATE_RECOVER_ERROR";
constexpr std::string_view kDamagedText = "The stored position in the database's log is damaged";

Status CheckVersion(const Json& stored) {
  if (stored.at("version") <= kVersion) return {};
  return Fail("UNSUPPORTED_FEATURE.POSITION_VERSION", "A later Lakeload stored this position in a log. Upgrade.");
}

}  // namespace

Result<std::optional<LogPosition>> LogPosition::FromJson(const std::string& text) {
  return Catching(kDamaged, kDamagedText, [&]() -> Result<std::optional<LogPosition>> {
    const Json stored = Json::parse(text);
    if (stored.empty()) return std::nullopt;
    if (!stored.contains("origin"))
      return Fail("STREAM_SOURCE_CHANGED", "This stream has so far read no log. Start it over, as with FULL.");
    TRY(CheckVersion(stored));
    auto position = stored.get<LogPosition>();
    if (stored.contains("copied_through")) position.copied_through = stored["copied_through"].get<int64_t>();
    return position;
  });
}

std::string LogPosition::ToJson() const {
  Json stored = *this;
  stored["version"] = kVersion;
  if (copied_through) stored["copied_through"] = *copied_through;
  return stored.dump();
}

Result<IdleSpans> IdleSpansFromJson(const std::string& text) {
  return Catching(kDamaged, kDamagedText, [&]() -> Result<IdleSpans> {
    const Json stored = Json::parse(text);
    TRY(CheckVersion(stored));
    return stored.at("tables").get<IdleSpans>();
  });
}

std::string ToJson(const IdleSpans& spans) { return Json{{"version", kVersion}, {"tables", spans}}.dump(); }

}  // namespace lakeload
