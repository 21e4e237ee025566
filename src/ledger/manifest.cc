#include "ledger/manifest.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "base/random.h"
#include "base/text.h"
#include "delta/log/checksums.h"
#include "delta/schema/validation.h"
#include "ledger/segment.h"
#include "storage/path.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 2;
constexpr auto kAppId = "lakeload.ledger";
constexpr int kRandomBits = 20;
constexpr int kMaxDraws = 10;
constexpr std::string_view kCorruptLedger = "LEDGER_CORRUPT";
constexpr std::string_view kRemedy =
    "Restore the file from a backup, or start the table afresh with CREATE OR REPLACE TABLE";

// Under delta.setTransactionRetentionDuration, engines drop a `txn` whose time is old or absent.
constexpr int64_t kNeverExpires = ToDays({9999, 1, 1}) * (kMicrosPerDay / 1000);

// Keys are bytes, which JSON cannot hold as they are.
std::string EncodeKey(std::string_view key) { return PercentEncode(key, "/:=-_. "); }

Json ToJson(const Manifest& manifest) {
  Json segments = Json::array();
  for (const Segment& segment : manifest.segments) {
    segments.push_back({{"name", segment.name},
                        {"entries", segment.entries},
                        {"checksum", segment.checksum},
                        {"minKey", EncodeKey(segment.min_key)},
                        {"maxKey", EncodeKey(segment.max_key)},
                        {"minModified", segment.min_modified_micros},
                        {"maxModified", segment.max_modified_micros},
                        {"marked", segment.marked},
                        {"version", segment.version},
                        {"loaded", segment.loaded_micros}});
  }
  Json json = {{"formatVersion", kFormatVersion}, {"tableId", manifest.table_id},
               {"adopted", manifest.adopted},     {"segments", std::move(segments)},
               {"rejects", Json::array()},        {"sources", Json::parse(manifest.sources)}};
  for (const RejectFile& file : manifest.rejects)
    json["rejects"].push_back({{"name", file.name}, {"rows", file.rows}, {"version", file.version}});
  for (const auto& [name, files] : manifest.state_files) {
    for (const AddFile& file : files)
      json["stateFiles"][name].push_back(
          {{"path", file.path}, {"size", file.size}, {"stats", file.stats.value_or("{}")}});
  }
  if (manifest.previous) json["previous"] = *manifest.previous;
  if (manifest.restored_at) json["restoredAt"] = *manifest.restored_at;
  return json;
}

Manifest FromJson(const Json& json) {
  Manifest manifest{
      .table_id = json.at("tableId"), .adopted = json.at("adopted"), .sources = json.at("sources").dump()};
  if (json.contains("previous")) manifest.previous = json.at("previous").get<int64_t>();
  if (json.contains("restoredAt")) manifest.restored_at = json.at("restoredAt").get<int64_t>();
  for (const Json& segment : json.at("segments").get_ref<const Json::array_t&>()) {
    manifest.segments.push_back({.name = segment.at("name"),
                                 .entries = segment.at("entries"),
                                 .checksum = segment.at("checksum"),
                                 .min_key = PercentDecode(segment.at("minKey").get<std::string>()),
                                 .max_key = PercentDecode(segment.at("maxKey").get<std::string>()),
                                 .min_modified_micros = segment.at("minModified"),
                                 .max_modified_micros = segment.at("maxModified"),
                                 .marked = segment.at("marked"),
                                 .version = segment.at("version"),
                                 .loaded_micros = segment.at("loaded")});
  }
  for (const Json& file : json.at("rejects"))
    manifest.rejects.push_back({file.at("name"), file.at("rows"), file.at("version")});
  const Json state = json.value("stateFiles", Json::object());
  for (const auto& [name, files] : state.items()) {
    for (const Json& file : files)
      manifest.state_files[name].push_back(
          {.path = file.at("path"), .size = file.at("size"), .stats = file.at("stats").get<std::string>()});
  }
  return manifest;
}

Failure MissingLedgerFile(const std::string& path) {
  return Fail(kCorruptLedger, "{} is missing, so there is no telling which files the table has loaded. {}.", path,
              kRemedy);
}

// What a manifest of format 1 can be checked for by itself. A damaged name would pass for a field that is left out.
bool IsPlausible(const Json& json, const Manifest& manifest, int64_t id) {
  const auto is_later = [&](const auto& file) { return file.version > VersionOfManifest(id); };
  constexpr auto kFields = std::to_array<std::string_view>(
      {"formatVersion", "tableId", "previous", "restoredAt", "adopted", "segments", "rejects", "sources"});
  for (const auto& member : json.items()) {
    if (!std::ranges::contains(kFields, member.key())) return false;
  }
  return json.at("formatVersion") == 1 && std::ranges::none_of(manifest.segments, is_later) &&
         std::ranges::none_of(manifest.rejects, is_later);
}

// Lookups pass over a segment by what the manifest says of it.
Status CheckDescription(const Snapshot& table, const Segment& segment) {
  Segment found{.min_modified_micros = INT64_MAX, .max_modified_micros = INT64_MIN};
  SegmentCursor cursor = TRY(SegmentCursor::Open(table, segment));
  while (!cursor.at_end()) {
    if (found.entries++ == 0) found.min_key = cursor.key();
    found.max_key = cursor.key();
    found.min_modified_micros = std::min(found.min_modified_micros, cursor.traits().modified_micros);
    found.max_modified_micros = std::max(found.max_modified_micros, cursor.traits().modified_micros);
    TRY(cursor.Advance());
  }
  const auto ranges = [](const Segment& each) {
    return std::tie(each.entries, each.min_key, each.max_key, each.min_modified_micros, each.max_modified_micros);
  };
  if (ranges(found) == ranges(segment)) return {};
  return CorruptLedgerFile(LedgerPath(table.location(), "m-*.json"), Format("it is wrong about {}", segment.name));
}

// Once in a process, as a stream that waits opens the same manifest again and again.
Status CheckDescriptions(const Snapshot& table, const Manifest& manifest) {
  static std::mutex mutex;
  static std::set<std::string> checked;
  const std::string text = ToJson(manifest).dump();
  if (const std::scoped_lock lock(mutex); checked.contains(text)) return {};
  for (const Segment& segment : manifest.segments) TRY(CheckDescription(table, segment));
  const std::scoped_lock lock(mutex);
  checked.insert(text);
  return {};
}

std::string ManifestName(int64_t id) { return Format("m-{}.json", id); }

Result<Txn> PutManifest(Storage& storage, const std::string& location, int64_t version, const Manifest& manifest) {
  const std::string text = WithChecksum(ToJson(manifest).dump() + '\n', "{");
  for (int draw = 0; draw < kMaxDraws; ++draw) {
    const int64_t id = (version << kRandomBits) | static_cast<int64_t>(RandomBits() >> (64 - kRandomBits));
    if (TRY(storage.PutIfAbsent(LedgerPath(location, ManifestName(id)), text)) == PutOutcome::kCreated)
      return Txn{kAppId, id, kNeverExpires};
  }
  return Fail("IO_ERROR", "Cannot write the load history in {}. Nothing was committed.", LedgerPath(location, ""));
}

}  // namespace

std::string LedgerPath(const std::string& table_location, std::string_view name) {
  return JoinPath(JoinPath(table_location, kLedgerFolder), name);
}

std::string ManifestPath(const Snapshot& table, int64_t id) { return LedgerPath(table.location(), ManifestName(id)); }

Failure CorruptLedgerFile(const std::string& path, std::string_view why) {
  return Fail(kCorruptLedger, "{}, a part of the table's load history, is damaged: {}. {}.", path, why, kRemedy);
}

std::optional<int64_t> CurrentManifestId(const Snapshot& table) { return table.TxnVersion(kAppId); }

std::optional<int64_t> ManifestIdOf(std::string_view name) {
  if (!name.starts_with("m-") || !name.ends_with(".json")) return std::nullopt;
  return ParseCount(name.substr(2, name.find('.') - 2));
}

int64_t VersionOfManifest(int64_t id) { return id >> kRandomBits; }

Result<Manifest> ReadManifest(const Snapshot& table, int64_t id) {
  const std::string path = ManifestPath(table, id);
  const std::optional<std::string> text = TRY(IfFound(ReadWholeFile(table.env().storage, path)));
  if (!text) return MissingLedgerFile(path);
  const std::optional<bool> matches = MatchesChecksum(*text, "{");
  if (matches == false) return CorruptLedgerFile(path, "its checksum is wrong");
  int format_version = 0;
  Result<Manifest> manifest = Catching(kCorruptLedger, "it is no manifest", [&]() -> Result<Manifest> {
    const Json json = Json::parse(*text);
    format_version = json.at("formatVersion");
    Manifest parsed = FromJson(json);
    parsed.has_checksum = matches.has_value();
    if (!parsed.has_checksum && !IsPlausible(json, parsed, id)) return Fail(kCorruptLedger, "its fields are wrong");
    return parsed;
  });
  if (format_version > kFormatVersion) {
    return Fail("LEDGER_FORMAT_TOO_NEW", "{} has format version {}, and this Lakeload knows {}. Upgrade Lakeload.",
                path, format_version, kFormatVersion);
  }
  if (!manifest) return CorruptLedgerFile(path, manifest.error().message);
  if (manifest->previous >= id) return CorruptLedgerFile(path, "it follows a later manifest");
  return manifest;
}

Status CheckSegmentsExist(const Snapshot& table, const Manifest& manifest) {
  for (const Segment& segment : manifest.segments) {
    const std::string path = LedgerPath(table.location(), segment.name);
    if (!TRY(table.env().storage.Stat(path))) return MissingLedgerFile(path);
  }
  return manifest.has_checksum ? Status() : CheckDescriptions(table, manifest);
}

Result<Txn> WriteManifest(const Snapshot& base, Manifest manifest) {
  manifest.previous = CurrentManifestId(base);
  if (manifest.previous && VersionOfManifest(*manifest.previous) > base.version()) manifest.previous.reset();
  return PutManifest(base.env().storage, base.location(), base.version() + 1, manifest);
}

Result<Txn> WriteFirstManifest(Storage& storage, const std::string& table_location, const Manifest& manifest) {
  return PutManifest(storage, table_location, 0, manifest);
}

}  // namespace lakeload
