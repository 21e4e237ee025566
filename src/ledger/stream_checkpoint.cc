#include "ledger/stream_checkpoint.h"

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "base/text.h"
#include "delta/schema/schema_json.h"
#include "storage/path.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 1;
constexpr std::string_view kSchemaHeader = "v1\n";
constexpr std::string_view kDamaged = "STREAM_CHECKPOINT_CORRUPT";

std::string SchemaPath(const std::string& location, int64_t version) {
  return JoinPath(location, Format("_schemas/{}", version));
}

}  // namespace

Result<std::optional<StreamCheckpoint>> ReadStreamCheckpoint(Storage& storage, const std::string& folder) {
  const std::string path = JoinPath(folder, "metadata");
  const std::optional<std::string> text = TRY(IfFound(ReadWholeFile(storage, path)));
  if (!text) return std::nullopt;
  return Catching(kDamaged, path + " is damaged", [&]() -> Result<std::optional<StreamCheckpoint>> {
    const Json json = Json::parse(*text);
    if (!json.contains("formatVersion")) {
      return Fail("LOAD_HISTORY_UNKNOWN",
                  "{} is a checkpoint of Spark or Databricks, whose history Lakeload cannot read. Run COPY INTO once "
                  "over the files that are loaded already, with COPY_OPTIONS ('markLoaded' = 'true'), and then start "
                  "the stream with a new checkpointLocation.",
                  folder);
    }
    if (json.at("formatVersion") != kFormatVersion)
      return Fail("UNSUPPORTED_FORMAT_VERSION", "A newer Lakeload wrote the checkpoint {}. Upgrade to use it.", folder);
    return StreamCheckpoint{json.at("id"),
                            TRY(IfFound(ReadWholeFile(storage, JoinPath(folder, "table")))).value_or("")};
  });
}

Result<std::string> ClaimStreamCheckpoint(Storage& storage, const std::string& folder) {
  const std::string path = JoinPath(folder, "metadata");
  std::optional<StreamCheckpoint> checkpoint = TRY(ReadStreamCheckpoint(storage, folder));
  if (!checkpoint) {
    const Json json = {{"formatVersion", kFormatVersion}, {"id", NewUuid()}};
    const PutOutcome outcome = TRY(storage.PutIfAbsent(path, json.dump()));
    checkpoint = TRY(ReadStreamCheckpoint(storage, folder));
    if (!checkpoint || outcome == PutOutcome::kUnknown)
      return Fail("IO_ERROR", "Cannot be sure that the checkpoint {} was written. Start the stream again.", folder);
    if (outcome == PutOutcome::kCreated) return checkpoint->id;
  }
  // Another run's id can be seen before it is durable, and a stream that lost its id would load all again. Writing the
  // same bytes settles that. A run notes its table only afterwards.
  if (checkpoint->table.empty()) TRY(storage.Replace(path, TRY(ReadWholeFile(storage, path))));
  return checkpoint->id;
}

Status NoteTableInStreamCheckpoint(Storage& storage, const std::string& folder, const std::string& table) {
  const std::string path = JoinPath(folder, "table");
  return TRY(IfFound(ReadWholeFile(storage, path))) == table ? Status() : storage.Replace(path, table);
}

Result<std::optional<StoredSchema>> ReadLatestSchema(Storage& storage, const std::string& location) {
  const auto names = TRY(IfFound(storage.ListNames(JoinPath(location, "_schemas"), "")));
  if (!names) return std::nullopt;
  std::optional<int64_t> version;
  for (const std::string& name : *names) version = std::max(version, ParseCount(name));
  if (!version) return std::nullopt;
  const std::string path = SchemaPath(location, *version);
  const std::string text = TRY(ReadWholeFile(storage, path));
  if (!text.starts_with(kSchemaHeader))
    return Fail(kDamaged, "{} is damaged, or a newer Lakeload wrote it. Delete it to go back to the schema before.",
                path);
  return Catching(kDamaged, path + " is damaged", [&]() -> Result<std::optional<StoredSchema>> {
    const Json json = Json::parse(text.substr(kSchemaHeader.size()));
    return StoredSchema{*version, TRY(SchemaFromJson(json.at("dataSchemaJson").get<std::string>())),
                        TRY(SchemaFromJson(json.at("partitionSchemaJson").get<std::string>()))};
  });
}

Result<bool> StoreSchema(Storage& storage, const std::string& location, const StoredSchema& schema) {
  const Json json = {{"dataSchemaJson", SchemaToJson(schema.content)},
                     {"partitionSchemaJson", SchemaToJson(schema.folders)}};
  const std::string text = std::string(kSchemaHeader) + json.dump();
  const std::string path = SchemaPath(location, schema.version);
  return TRY(storage.PutIfAbsent(path, text)) == PutOutcome::kCreated || TRY(ReadWholeFile(storage, path)) == text;
}

}  // namespace lakeload
