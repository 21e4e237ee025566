#include "commands/tables/convert.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "commands/catalog/file_tables.h"
#include "delta/data_files.h"
#include "delta/log/log_segment.h"
#include "delta/properties.h"
#include "formats/parquet/reader.h"
#include "formats/parquet/writer.h"
#include "plan/changes/table_rules.h"
#include "sources/files/planning/source_schema.h"
#include "storage/path.h"
#include "table/transaction.h"
#include "types/merge.h"

namespace lakeload {
namespace {

constexpr std::string_view kCannotConvert = "DELTA_CONVERT_NON_PARQUET_TABLE";
constexpr std::string_view kWrongPartitions = "DELTA_UNEXPECTED_NUM_PARTITION_COLUMNS_FROM_FILE_NAME";

class DiscardedOutput final : public OutputFile {
 public:
  Status Append(std::string_view /*bytes*/) override { return {}; }
  Status Close() override { return {}; }
};

class Converter {
 public:
  Converter(const CommandContext& context, const CreateTableStatement& statement, std::string location)
      : context_(context), statement_(statement), location_(std::move(location)) {}

  // False if another process was first.
  Result<bool> Run(std::span<const SqlOption> options) {
    const ReadOptions read = TRY(BindReadOptions(context_.planning, context_.source, statement_.name.span,
                                                 {.format = FileFormat::kParquet}, options));
    const std::vector<SourceFile> files = TRY(List(read));
    TRY(FindColumns(files, read));
    std::vector<Result<AddFile>> described(files.size());
    ParallelFor(files.size(), [&](size_t i) { described[i] = Describe(files[i]); });
    std::vector<AddFile> adds;
    adds.reserve(files.size());
    for (Result<AddFile>& file : described) adds.push_back(TRY(std::move(file)));

    TableDefinition definition{.schema = stored_, .partition_columns = FieldNames(partitions_)};
    definition.schema.append_range(partitions_);
    definition.imported = {.operation = "CONVERT",
                           .parameters = {{"numFiles", std::to_string(adds.size())},
                                          {"partitionedBy", TextsToJson(definition.partition_columns)},
                                          {"collectStats", statement_.collects_statistics ? "true" : "false"},
                                          {"sourceFormat", "parquet"}},
                           .metrics = {{"numConvertedFiles", std::to_string(adds.size())}}};
    return Transaction(context_.env, location_, context_.monitor).Create(definition, adds);
  }

 private:
  // Every file must become part of the table or be hidden, as VACUUM would delete any other.
  [[nodiscard]] Result<std::vector<SourceFile>> List(const ReadOptions& options) const {
    const std::optional<FileInfo> folder = TRY(context_.env.storage.Stat(location_));
    if (!folder || !folder->is_folder) return Fail(kPathNotFound, "There is no folder {}.", location_);
    if (IsWithin(context_.resolver.catalog().warehouse(), location_))
      return Fail(kCannotConvert, "{} holds the warehouse.", location_);
    for (std::string_view outer = ParentPath(location_); outer.size() > 1; outer = ParentPath(outer)) {
      if (context_.env.storage.Stat(JoinPath(outer, kLogFolder)).value_or(std::nullopt))
        return Fail(kCannotConvert, "These files belong to the Delta table in {}.", outer);
      if (!FileName(outer).contains('=')) break;
    }
    std::string stray;
    const auto note_skipped = [&](std::string shown, std::string_view) {
      const std::string_view name = FileName(shown);
      // Without its log, the output of a Spark stream can hold a batch twice.
      if (name == "_spark_metadata" || !(name.starts_with('.') || name.starts_with('_'))) stray = std::move(shown);
    };
    std::vector<SourceFile> files =
        TRY(Discover(context_.env.storage, {.root = location_, .shown_root = location_, .on_skip = note_skipped},
                     options, context_.monitor));
    for (const SourceFile& file : files) {
      if (!IsWithin(file.path, location_)) stray = file.shown;
    }
    if (!stray.empty()) return Fail(kCannotConvert, "{} cannot be part of the table. Move it away first.", stray);
    if (files.empty()) return Fail("DELTA_EMPTY_DIRECTORY", "{} holds no file.", location_);
    return files;
  }

  Status FindColumns(const std::vector<SourceFile>& files, const ReadOptions& options) {
    const ReadRequest request = TRY(SurveyRequest(options, context_.zone, {}));
    SourceSchema found =
        TRY(FindSourceSchema(context_.env, AddressesOf(files), request, SurveyDepth::kWhole, context_.monitor));
    for (ReadColumn& column : found.columns) column.type = VoidAsString(column.type);
    stored_ = AsNullable(SchemaOf(found.columns));
    partitions_ = AsNullable(statement_.columns);
    for (const auto& [name, value] : files[0].folder_values) {
      const std::optional<size_t> slot = FindField(stored_, name);
      if (!slot) continue;
      if (statement_.columns.empty()) partitions_.push_back(stored_[*slot]);
      stored_.erase(stored_.begin() + static_cast<ptrdiff_t>(*slot));
    }
    return {};
  }

  [[nodiscard]] Result<Row> PartitionValues(const SourceFile& file) const {
    const auto names = [](const auto& folder, const Field& column) {
      return EqualsIgnoreCase(folder.first, column.name);
    };
    if (!std::ranges::equal(file.folder_values, partitions_, names)) {
      return Fail(kWrongPartitions, "The folders of {} do not give just the partition columns ({}), in that order.",
                  file.shown, Join(FieldNames(partitions_), ", "));
    }
    Row values;
    for (const auto& [name, text] : file.folder_values) {
      Result<Value> value = PartitionValueFromText(text, partitions_[values.size()].type, context_.zone);
      if (!value) return Fail(value.error(), "In the folders of {}: {}", file.shown, value.error().message);
      values.push_back(*std::move(value));
    }
    return values;
  }

  // Some writers keep a partition column in the files too. The table will show only the folder's value.
  [[nodiscard]] Status CheckPartitionsAgree(const SourceFile& file, const ParquetReader& reader,
                                            const Row& values) const {
    for (size_t i = 0; i < partitions_.size(); ++i) {
      const StreamPtr batches = TRY(reader.Read({partitions_[i]}));
      while (const BatchPtr batch = TRY(batches->Next())) {
        const arrow::Array& held = *batch->column(0);
        for (int64_t row = 0; row < held.length() && held.null_count() < held.length(); ++row) {
          if (held.IsNull(row) || ValueAt(held, row) == values[i]) continue;
          return Fail("DELTA_INVALID_PARTITION_VALUE", "{} has other values for {} than its folder. Use COPY INTO.",
                      file.shown, QuoteName(partitions_[i].name));
        }
      }
    }
    return {};
  }

  // Reads the file as a query will, which shows that it fits the table's columns. The writer collects the statistics.
  [[nodiscard]] Result<AddFile> Describe(const SourceFile& file) const {
    const Row values = TRY(PartitionValues(file));
    const std::shared_ptr<InputFile> input = TRY(context_.env.storage.Open(file.path));
    const std::unique_ptr<ParquetReader> reader = TRY(ParquetReader::Open(input));
    TRY(CheckPartitionsAgree(file, *reader, values));
    const std::unique_ptr<ParquetWriter> writer =
        TRY(ParquetWriter::Open(std::make_unique<DiscardedOutput>(), stored_, {.codec = ParquetCodec::kNone}));
    const StreamPtr batches = TRY(reader->Read(stored_));
    while (const BatchPtr batch = TRY(batches->Next())) {
      TRY(context_.monitor.CheckCancelled());
      if (!statement_.collects_statistics) break;
      TRY(writer->Write(*batch));
    }
    ParquetFileSummary summary{.rows = reader->rows(), .bytes = input->info().size};
    if (statement_.collects_statistics) summary.columns = TRY(writer->Finish()).columns;
    if (TRY(input->HasChanged()) || summary.bytes != file.size)
      return Fail("FAILED_READ_FILE.FILE_CHANGED", "{} changed while it was read. Stop its writer first.", file.shown);
    return MakeAddFile(RelativePath(file.path, location_), partitions_, values, summary, {},
                       file.modified_micros / 1000);
  }

  const CommandContext& context_;
  const CreateTableStatement& statement_;
  std::string location_;
  // The columns that the files hold, and those that their folders give.
  Schema stored_;
  Schema partitions_;
};

Status ConvertFolder(const CommandContext& context, const CreateTableStatement& statement, const std::string& location,
                     std::span<const SqlOption> options = {}) {
  if (TRY(Snapshot::Find(context.env, location)) || !TRY(Converter(context, statement, location).Run(options)))
    context.monitor.Notice(Format("{} holds a Delta table already.", location));
  return {};
}

// It keeps its name, its grants and its tags.
Status ConvertFileTable(const CommandContext& context, const CreateTableStatement& statement, CatalogObject table) {
  const Resolver& resolver = context.resolver;
  TRY(resolver.Require(ObjectKind::kTable, table.name, "OWNERSHIP"));
  FileTable files = TRY(FileTableOf(table.view.value()));
  std::erase_if(files.options, [](const SqlOption& option) {
    return EqualsIgnoreCase(option.key.text, "mergeSchema") || EqualsIgnoreCase(option.key.text, "schemaEvolutionMode");
  });
  const auto is_schema = [](const SqlOption& option) { return EqualsIgnoreCase(option.key.text, "schema"); };
  if (files.format != "parquet" || !std::ranges::all_of(files.options, is_schema)) {
    return Fail(kCannotConvert,
                "Only Parquet files that are read without options can be converted. CREATE TABLE ... "
                "AS SELECT copies any others.");
  }
  table.location = TRY(resolver.ResolvePath(files.path, Use::kCreateTable)).path;
  TRY(resolver.catalog().CheckExternalLocation(table.location));
  TRY(ConvertFolder(context, statement, table.location, files.options));
  table.view.reset();
  return resolver.catalog().Update(table.name, table);
}

Status Convert(const CommandContext& context, const CreateTableStatement& statement) {
  const std::vector<std::string>& name = statement.name.parts;
  const bool is_path = name.size() == 2 && name[1].find_first_of("/.") != std::string::npos;
  if (is_path || (name.size() == 2 && EqualsIgnoreCase(name[0], "parquet"))) {
    if (!EqualsIgnoreCase(name[0], "parquet") && !EqualsIgnoreCase(name[0], "delta"))
      return Fail(kCannotConvert, "Only Parquet files can be converted. COPY INTO loads any others.");
    return ConvertFolder(context, statement, TRY(context.resolver.ResolvePath(name[1], Use::kWrite)).path);
  }
  CatalogObject table = TRY(context.resolver.GetVisible(ObjectKind::kTable, statement.name));
  if (table.is_file_table()) return ConvertFileTable(context, statement, std::move(table));
  context.monitor.Notice(
      Format("{} is a Delta table already.", TRY(context.resolver.ResolveTable(statement.name, Use::kNone)).shown));
  return {};
}

}  // namespace

Status ConvertToDelta(const CommandContext& context, const CreateTableStatement& statement) {
  return context.source.At(statement.name.span, Convert(context, statement));
}

}  // namespace lakeload
