#include "oracle.h"

#include <arrow/io/memory.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <algorithm>

#include "base/text.h"
#include "storage/path.h"

namespace lakeload::simulation {
namespace {

constexpr std::string_view kMissingBytes = "a commit names missing bytes";

std::vector<Json> ActionsIn(std::string_view commit) {
  std::vector<Json> actions;
  for (const std::string_view line : Split(commit, '\n')) {
    if (!line.empty()) actions.push_back(Json::parse(line));
  }
  return actions;
}

int64_t VersionOf(const std::string& path) { return std::stoll(std::string(FileName(path))); }

Json FieldsOf(const Json& metadata) { return Json::parse(metadata["schemaString"].get<std::string>())["fields"]; }

}  // namespace

std::string InTable(std::string_view relative, std::string_view table) { return JoinPath(table, relative); }

std::string CommitFile(int64_t version, std::string_view table) {
  return Format("{}/_delta_log/{:020}.json", table, version);
}

std::vector<std::string> Oracle::ReadColumn(const std::string& path, const std::string& column) {
  std::vector<std::string> values;
  const File* file = machine_.Find(path);
  const Status read = Catching("IO_ERROR", path, [&]() -> Status {
    if (file == nullptr) return Fail("IO_ERROR", "{}", path);
    const auto reader = parquet::ParquetFileReader::Open(
        std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(file->bytes)));
    for (int group = 0; group < reader->metadata()->num_row_groups(); ++group) {
      const auto chunk = reader->RowGroup(group)->Column(reader->metadata()->schema()->ColumnIndex(column));
      auto& texts = dynamic_cast<parquet::ByteArrayReader&>(*chunk);
      while (texts.HasNext()) {
        parquet::ByteArray text;
        int16_t level = 0;
        int64_t count = 0;
        texts.ReadBatch(1, &level, nullptr, &text, &count);
        if (count == 1) values.emplace_back(std::string_view(text));
      }
    }
    return {};
  });
  machine_.Require(read.has_value(), kMissingBytes, read ? "" : read.error().message);
  return values;
}

const Ids& Oracle::RowsOf(const std::string& file) {
  const auto [known, is_new] = rows_by_file_.try_emplace(file);
  if (is_new) known->second.insert_range(ReadColumn(InTable(file, table_), "id"));
  return known->second;
}

void Oracle::Apply(const Json& action, Version& next, Ids& added) {
  const std::string& kind = action.begin().key();
  const Json& body = action.front();
  if (kind == "protocol") next.protocol = body;
  if (kind == "metaData") next.metadata = body;
  if (kind == "remove") next.files.erase(body["path"].get<std::string>());
  if (kind == "add") {
    const std::string path = body["path"];
    next.files[path] = body;
    sizes_[InTable(path, table_)] = body["size"];
    added.insert_range(RowsOf(path));
  }
  if (kind != "txn") return;
  next.ledger = {InTable(Format("_ledger/m-{}.json", body["version"].get<int64_t>()), table_)};
  if (const File* manifest = machine_.Find(next.ledger[0])) {
    const Json json = Json::parse(manifest->bytes);
    for (const Json& segment : json["segments"])
      next.ledger.push_back(InTable("_ledger/" + segment["name"].get<std::string>(), table_));
    for (const Json& files : json.value("stateFiles", Json::object())) {
      for (const Json& state : files) next.ledger.push_back(InTable(state["path"].get<std::string>(), table_));
    }
  }
  for (const std::string& path : next.ledger) {
    if (const File* file = machine_.Find(path)) sizes_.emplace(path, file->bytes.size());
  }
}

void Oracle::JudgeLoad(const Ids& added, Version& next) {
  std::map<int, Ids> by_source;
  for (const std::string& id : added) by_source[std::stoi(id)].insert(id);
  const Json fields = FieldsOf(next.metadata);
  const bool needs_extra = std::ranges::any_of(fields, [](const Json& field) { return field["nullable"] == false; });
  for (const auto& [source, ids] : by_source) {
    const std::string& first = *ids.begin();
    Ids whole;
    for (int row = 0; row < kRowsInASource; ++row)
      whole.insert(Format("{}.{}", first.substr(0, first.rfind('.')), row));
    machine_.Require(ids == whole, "a load has other rows than one finished source had", first);
    machine_.Require(next.loaded.insert(source).second, "a source is loaded twice", first);
    machine_.Require(!needs_extra || HasExtra(source), "a load breaks a constraint", first);
  }
  next.rows.insert_range(added);
  bool keeps_metadata = next.metadata["id"] == head().metadata["id"] &&
                        next.metadata["configuration"] == head().metadata["configuration"];
  for (const Json& field : FieldsOf(head().metadata))
    keeps_metadata &= std::find(fields.begin(), fields.end(), field) != fields.end();
  machine_.Require(keeps_metadata, "a load undoes a change of the metadata");
}

void Oracle::OnPut(const std::string& path, Actor* by) {
  if (!IsWithin(path, log_) || !path.ends_with(".json")) return;
  const int64_t version = VersionOf(path);
  const File& file = *machine_.Find(path);
  if (version < std::ssize(versions_)) {
    if (file.bytes == versions_[version].content) return;
    const std::vector<int64_t> checkpoints = Checkpoints();
    machine_.Require(!checkpoints.empty() && checkpoints.back() >= version, "a commit is overwritten", path);
    machine_.Occurs("14 a commit lands on a version that was cleaned up");
    return;
  }
  machine_.Require(version == std::ssize(versions_), "a version is skipped", path);
  Version next = versions_.empty() ? Version() : head();
  next.content = file.bytes;
  next.micros = file.modified_micros;
  Ids added;
  Json info;
  for (const Json& action : ActionsIn(file.bytes)) {
    if (action.contains("commitInfo")) info = action.front();
    Apply(action, next, added);
  }
  next.operation = info["operation"];
  machine_.Log("commits", Format("{} {} {}", version, next.operation, Json(added).dump()));
  if (by != nullptr && !versions_.empty())
    machine_.Require(!head().protocol.contains("writerFeatures"), "a commit ignores an unknown feature");
  Ids rows;
  for (const auto& [name, add] : next.files) rows.insert_range(RowsOf(name));
  if (judge_ && !versions_.empty()) {
    judge_(next.rows = rows, info);
  } else if (next.operation == "COPY INTO" || next.operation == "STREAMING UPDATE") {
    JudgeLoad(added, next);
  } else if (next.operation == "RESTORE") {
    const Json& given = info.contains("target") ? info["target"] : info["operationParameters"]["version"];
    const Version& target = versions_.at(std::stoll(given.get<std::string>()));
    next.rows = target.rows;
    next.loaded = target.loaded;
  } else if (next.operation == "TRUNCATE" || next.operation == "CREATE OR REPLACE TABLE") {
    next.rows.clear();
    if (next.operation != "TRUNCATE") next.loaded.clear();
  }
  machine_.Require(rows == next.rows, "a commit loses or doubles rows", next.operation);
  if (by != nullptr) by->commits[version] = std::ssize(added);
  versions_.push_back(std::move(next));
  CheckBytes();
}

void Oracle::OnPowerLoss() {
  while (machine_.Find(CommitFile(std::ssize(versions_) - 1, table_)) == nullptr) versions_.pop_back();
  machine_.Require(acknowledged_ < std::ssize(versions_), "an acknowledged commit is lost");
  CheckBytes();
}

void Oracle::Acknowledge(const Actor& actor) {
  if (!actor.commits.empty()) acknowledged_ = std::max(acknowledged_, actor.commits.rbegin()->first);
}

void Oracle::CheckBytes() {
  std::vector<std::string> paths = head().ledger;
  for (const auto& [name, add] : head().files) paths.push_back(InTable(name, table_));
  for (const std::string& path : paths) {
    const File* file = machine_.Find(path);
    machine_.Require(file != nullptr && file->bytes.size() == sizes_[path], kMissingBytes, path);
  }
}

std::vector<int64_t> Oracle::Checkpoints() const {
  std::vector<int64_t> versions;
  for (const std::string& path : machine_.PathsIn(log_)) {
    if (path.ends_with(".checkpoint.parquet")) versions.push_back(VersionOf(path));
  }
  return versions;
}

void Oracle::CheckRows() {
  std::set<std::string> files;
  const std::vector<int64_t> checkpoints = Checkpoints();
  int64_t version = checkpoints.empty() ? -1 : checkpoints.back();
  if (version >= 0) files.insert_range(ReadColumn(Format("{}/{:020}.checkpoint.parquet", log_, version), "add.path"));
  while (const File* commit = machine_.Find(CommitFile(++version, table_))) {
    for (const Json& action : ActionsIn(commit->bytes)) {
      if (action.contains("add")) files.insert(action["add"]["path"].get<std::string>());
      if (action.contains("remove")) files.erase(action["remove"]["path"].get<std::string>());
    }
  }
  Ids rows;
  for (const std::string& file : files) rows.insert_range(RowsOf(file));
  machine_.Require(version == std::ssize(versions_) && rows == head().rows,
                   "a reader sees other rows than were committed");
  CheckBytes();
}

}  // namespace lakeload::simulation
