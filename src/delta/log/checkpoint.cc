#include "delta/log/checkpoint.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "delta/data_files.h"
#include "delta/log/checksums.h"
#include "delta/log/log_segment.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/statistics/struct_statistics.h"
#include "formats/parquet/reader.h"
#include "formats/parquet/writer.h"
#include "storage/file_view.h"

namespace lakeload {
namespace {

constexpr int64_t kDefaultInterval = 100;
constexpr size_t kBatchRows = 2048;

// `adds` are those of the reader's file.
Status ReadStructStatistics(const ParquetReader& reader, const Schema& schema, std::span<AddFile> adds) {
  const DataType type = StructStatisticsType(schema);
  const auto batches =
      TRY(reader.Read({{"add", DataType::Struct({{"path", TypeKind::kString}, {"stats_parsed", type}})}}));
  auto file = adds.begin();
  while (const BatchPtr batch = TRY(batches->Next())) {
    const ArrayPtr array = batch->column(0);
    for (int64_t row = 0; row < array->length() && file != adds.end(); ++row) {
      if (array->IsNull(row)) continue;
      if (!file->stats) file->stats = StructStatisticsToJson(ValueAt(*array, row).items()[1], type);
      ++file;
    }
  }
  return {};
}

// Remembers the storage's error, which libparquet would report as damage.
class WatchedFile final : public FileView {
 public:
  using FileView::FileView;

  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override {
    Result<size_t> size = FileView::ReadAt(offset, into);
    if (!size) status_ = Failure(size.error());
    return size;
  }
  [[nodiscard]] const Status& status() const { return status_; }

 private:
  Status status_;
};

Failure CorruptCheckpoint(const std::string& path, std::string_view why) {
  return Fail(kCorruptCheckpoint, "The checkpoint {} is damaged: {}.", path, why);
}

Status DecodeActions(const std::shared_ptr<InputFile>& input, ActionScope scope, const Schema& schema,
                     Actions& actions) {
  const size_t earlier_adds = actions.adds.size();
  const Schema columns = ActionColumns(scope);
  const auto reader = TRY(ParquetReader::Open(input));
  const auto batches = TRY(reader->Read(columns));
  while (const BatchPtr batch = TRY(batches->Next())) {
    for (int column = 0; column < batch->num_columns(); ++column) {
      const ArrayPtr array = batch->column(column);
      if (array->null_count() == array->length()) continue;
      for (int64_t row = 0; row < array->length(); ++row) {
        if (array->IsValid(row)) AddActionValue(columns[column].name, ValueAt(*array, row), actions);
      }
    }
  }
  const std::span<AddFile> adds = std::span(actions.adds).subspan(earlier_adds);
  // A table reads right without them, and they may be of columns that it no longer has in those types.
  if (std::ranges::any_of(adds, [](const AddFile& file) { return !file.stats; }))
    std::ignore = ReadStructStatistics(*reader, schema, adds);
  return {};
}

Status ReadParquetActions(Storage& storage, const std::string& path, ActionScope scope, const Schema& schema,
                          Actions& actions) {
  const std::unique_ptr<InputFile> input = TRY(storage.Open(path));
  const auto watched = std::make_shared<WatchedFile>(*input);
  const std::optional<CheckpointChecksums> checksums = TRY(CheckpointChecksums::Read(*input));
  if (checksums && scope == ActionScope::kAllState && !TRY(checksums->MatchesFile(*input)))
    return CorruptCheckpoint(path, "its checksum is wrong");
  if (!DecodeActions(watched, scope, schema, actions)) {
    TRY(Status(watched->status()));
    return CorruptCheckpoint(path, "it cannot be read as Parquet");
  }
  if (checksums && !checksums->MatchesState(actions)) return CorruptCheckpoint(path, "its checksum is wrong");
  return {};
}

class StringOutput final : public OutputFile {
 public:
  explicit StringOutput(std::string& content) : content_(content) {}

  Status Append(std::string_view bytes) override {
    content_ += bytes;
    return {};
  }
  Status Close() override { return {}; }

 private:
  std::string& content_;
};

// The fields that an add action gains under delta.checkpoint.writeStatsAsStruct.
class ParsedFields {
 public:
  ParsedFields(Schema stored, std::vector<std::string> partition_columns, TimeZone zone)
      : stored_(std::move(stored)), partition_columns_(std::move(partition_columns)), zone_(std::move(zone)) {
    Schema data = stored_;
    Schema partitions;
    for (const std::string& name : partition_columns_) {
      partitions.push_back({PartitionKey(stored_, name), stored_[FindField(stored_, name).value_or(0)].type});
      std::erase_if(data, [&](const Field& column) { return EqualsIgnoreCase(column.name, name); });
    }
    fields_.push_back({"stats_parsed", StructStatisticsType(data)});
    if (!partitions.empty()) fields_.push_back({"partitionValues_parsed", DataType::Struct(std::move(partitions))});
  }

  void Extend(DataType& add) const {
    Schema fields = add.children();
    fields.append_range(fields_);
    add = DataType::Struct(std::move(fields));
  }

  Status Extend(const AddFile& file, Value& add) const {
    Value::Items items = add.items();
    items.push_back(StructStatisticsFromJson(file.stats, fields_[0].type));
    if (!partition_columns_.empty()) items.emplace_back(TRY(PartitionOf(file, stored_, partition_columns_, zone_)));
    add = Value(std::move(items));
    return {};
  }

 private:
  Schema stored_;
  std::vector<std::string> partition_columns_;
  TimeZone zone_;
  Schema fields_;
};

// Returns the number of actions.
Result<int64_t> EncodeCheckpoint(const Actions& actions, const std::optional<ParsedFields>& parsed,
                                 std::string& content) {
  Schema columns = ActionColumns(ActionScope::kAllState);
  std::erase_if(columns, [](const Field& column) { return column.name == "sidecar"; });
  if (parsed) parsed->Extend(std::ranges::find(columns, "add", &Field::name)->type);
  const auto writer = TRY(ParquetWriter::Open(std::make_unique<StringOutput>(content), columns));
  std::vector<Row> rows;
  const auto flush = [&]() -> Status { return writer->Write(*TRY(BatchFromRows(columns, std::exchange(rows, {})))); };
  Status status;
  auto next_add = actions.adds.begin();
  VisitActionValues(actions, [&](std::string_view kind, Value value) {
    if (status && rows.size() == kBatchRows) status = flush();
    if (status && parsed && kind == "add") status = parsed->Extend(*next_add++, value);
    if (!status) return;
    const auto column = std::ranges::find(columns, kind, &Field::name) - columns.begin();
    rows.emplace_back(columns.size())[column] = std::move(value);
  });
  TRY(status.and_then(flush));
  return TRY(writer->Finish()).rows;
}

}  // namespace

Result<Actions> ReadCheckpoint(Storage& storage, const std::string& location, std::span<const std::string> names,
                               ActionScope scope, const Schema& schema) {
  Actions actions;
  for (const std::string& name : names) {
    const std::string path = LogPath(location, name);
    if (name.ends_with(".json")) {
      Result<Actions> parsed = ActionsFromJson(TRY(ReadWholeFile(storage, path)), scope, path);
      if (!parsed) return CorruptCheckpoint(path, "it cannot be read as JSON");
      actions = *std::move(parsed);
    } else {
      TRY(ReadParquetActions(storage, path, scope, schema, actions));
    }
  }
  if (!actions.protocol || !actions.metadata)
    return CorruptCheckpoint(LogPath(location, names.front()), "it lacks the protocol or the metadata");
  for (const Sidecar& sidecar : std::exchange(actions.sidecars, {})) {
    TRY(ReadParquetActions(storage, ResolveFilePath(LogPath(location, "_sidecars"), sidecar.path), scope, schema,
                           actions));
  }
  return actions;
}

bool IsCheckpointDue(const Properties& properties, int64_t version) {
  const int64_t interval = IntegerProperty(properties, "delta.checkpointInterval").value_or(0);
  return version % (interval > 0 ? interval : kDefaultInterval) == 0;
}

Status WriteCheckpoint(const Snapshot& table) {
  const Env env = table.env();
  const Properties& properties = table.metadata().configuration;
  Actions actions = TRY(table.ReconciledActions());
  // Statistics that another engine keeps as structs, and that could not be read, would be missing from this checkpoint
  // and all later ones.
  if (BooleanProperty(properties, "delta.checkpoint.writeStatsAsJson") == false &&
      std::ranges::any_of(actions.adds, [](const AddFile& file) { return !file.stats; })) {
    return {};
  }

  const int64_t expired = env.clock.NowMillis() - (DeletedFileRetentionMicros(properties) / 1000);
  std::erase_if(actions.removes, [&](const RemoveFile& file) { return file.deletion_timestamp < expired; });
  for (AddFile& file : actions.adds) file.data_change = false;
  for (RemoveFile& file : actions.removes) file.data_change = false;

  std::optional<ParsedFields> parsed;
  if (BooleanProperty(properties, "delta.checkpoint.writeStatsAsStruct") == true)
    parsed.emplace(TRY(SchemaToRead(table)), table.metadata().partition_columns, table.zone());
  std::string content;
  const int64_t size = TRY(EncodeCheckpoint(actions, parsed, content));
  CheckpointChecksums::Insert(actions, content);
  if (TRY(env.storage.PutIfAbsent(CheckpointPath(table.location(), table.version()), content)) !=
      PutOutcome::kCreated) {
    return {};
  }
  return env.storage.Replace(LogPath(table.location(), kLastCheckpointName),
                             Format(R"({{"version":{},"size":{},"sizeInBytes":{},"numOfAddFiles":{}}})",
                                    table.version(), size, content.size(), actions.adds.size()));
}

}  // namespace lakeload
