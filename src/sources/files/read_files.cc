#include "sources/files/read_files.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>

#include <mutex>
#include <thread>
#include "base/text.h"
#include "base/threads.h"
#include "formats/container/container_reader.h"
#include "formats/container/format_detection.h"
#include "formats/source/bad_records.h"
#include "formats/source/file_notes.h"
#include "formats/source/settled_file.h"
#include "plan/reader_call.h"
#include "sources/files/planning/source_schema.h"
#include "types/merge.h"

namespace lakeload {
namespace {

Failure ChangedFailure(const SourceFile& file) {
  return Fail("FAILED_READ_FILE.FILE_CHANGED", "{} changed while it was read. Run the statement again.", file.shown);
}

// What a query's threads note of its files. Only the statement's thread may give notices, so they wait for its end.
class QueryNotes {
 public:
  explicit QueryNotes(const Monitor& monitor) : monitor_(monitor) {}
  QueryNotes(const QueryNotes&) = delete;
  QueryNotes& operator=(const QueryNotes&) = delete;
  ~QueryNotes() {
    if (std::this_thread::get_id() != statement_thread_ || !was_read_) return;
    notes_.Report(monitor_);
    for (const std::string& notice : of_columns_) monitor_.Notice(notice);
  }

  void SetForColumns(std::vector<std::string> notices) { of_columns_ = std::move(notices); }

  void Add(const SourceFile& file, const ReadSummary& summary) {
    const std::scoped_lock lock(mutex_);
    was_read_ = true;
    notes_.Add(file.shown, summary.notes, summary.empty_rows);
  }

 private:
  const Monitor& monitor_;
  const std::thread::id statement_thread_ = std::this_thread::get_id();
  std::vector<std::string> of_columns_;
  std::mutex mutex_;
  bool was_read_ = false;
  FileNotes notes_;
};

class TaskStream final : public BatchStream {
 public:
  TaskStream(Env env, ReadRequest request, size_t columns, const Task& task, QueryNotes& notes)
      : env_(env), notes_(notes), request_(std::move(request)), picks_(columns), rest_(task) {
    std::ranges::iota(picks_, 0);
  }

  Result<BatchPtr> Next() override {
    while (!rest_.empty()) {
      const Slice& slice = rest_.front();
      const Result<BatchPtr> batch = input_ ? reader_.Next() : Start(slice);
      if (batch && *batch && (*batch)->num_rows() == 0) continue;
      if (batch && *batch) return FromArrow((*batch)->SelectColumns(picks_));
      if (input_ && TRY(input_->HasChanged())) return ChangedFailure(*slice.file);
      if (!batch) return batch;
      notes_.Add(*slice.file, reader_.summary());
      input_.reset();
      rest_ = rest_.subspan(1);
    }
    TRY(log_.Finish());
    return nullptr;
  }

 private:
  Result<BatchPtr> Start(const Slice& slice) {
    input_ = TRY(files_.Next());
    if (!input_) return ChangedFailure(*slice.file);
    TRY(reader_.Start(*slice.file, *input_, slice.range));
    return reader_.Next();
  }

  Env env_;
  QueryNotes& notes_;
  ReadRequest request_;
  std::vector<int> picks_;
  std::span<const Slice> rest_;
  SliceOpener files_{env_, rest_, request_.options.listing};
  BadRecordsLog log_{env_.storage, request_.options.faults, "bad_records"};
  ContainerReader reader_{request_, [this](const Reject& reject) { return log_.Add(reject); }};
  std::unique_ptr<InputFile> input_;
};

class FilesSource final : public RowSource {
 public:
  FilesSource(Env env, std::vector<SourceFile> files, const Monitor& monitor)
      : env_(env), files_(std::move(files)), notes_(monitor) {}

  Status Plan(ReadRequest request, const Monitor& monitor) {
    const ReadOptions& options = request.options;
    std::vector<const SourceFile*> files = TRY(UsableFiles(options, monitor));
    SourceSchema source = TRY(FindSourceSchema(env_, files, request, SurveyDepth::kWhole, monitor));
    if (options.json.drop_null_fields) {
      for (ReadColumn& column : source.columns) column.type = WithoutVoid(column.type);
      std::erase_if(source.columns, [](const ReadColumn& column) { return column.type.Is(TypeKind::kNull); });
    }
    if (source.columns.empty() && options.changes.is_debezium) {
      return Fail("UNABLE_TO_INFER_SCHEMA",
                  "No file there has a sound change event{}. Check the path, and that the connector has JsonConverter "
                  "and no ExtractNewRecordState.",
                  options.changes.table ? " of the sourceTable " + Quoted(*options.changes.table) : "");
    }
    if (source.columns.empty())
      return Fail("UNABLE_TO_INFER_SCHEMA", "No file there shows a column. Check the path, or give the option schema.");
    for (ReadColumn& column : source.columns) column.type = VoidAsString(column.type);
    notes_.SetForColumns(TRY(CheckInferredColumns(source.columns)));
    request.columns = std::move(source.columns);
    request.aliases = std::move(source.aliases);
    request.has_seen_all_records = true;
    request.rescues_extras = options.faults.rescued_column.has_value();
    request.case_sensitive = request.rescues_extras && options.faults.case_sensitive;
    if (request.rescues_extras || !options.schema.given) request.unwanted.emplace();
    schema_ = SchemaOf(request.columns);
    schema_.push_back({"_metadata", request.columns.emplace_back(MetadataColumn()).type});
    // Rows leave at once, so a slice must not guess its start.
    tasks_ = source.tasks.empty() ? PlanTasks(files, WorkerCount(), options.format > FileFormat::kText)
                                  : std::move(source.tasks);
    request_ = std::move(request);
    return {};
  }

  [[nodiscard]] const Schema& schema() const override { return schema_; }

  Result<int64_t> EstimateRows() override {
    int64_t bytes = 0;
    for (const SourceFile& file : files_) bytes += file.size;
    return (bytes / 100) + 1;
  }

  Result<SourceParts> Read(std::vector<size_t> columns) override {
    return SourceParts{
        tasks_.size(),
        [this, request = Narrowed(request_, columns), count = columns.size()](size_t part) -> Result<StreamPtr> {
          return std::make_unique<TaskStream>(env_, request, count, tasks_[part], notes_);
        }};
  }

 private:
  // No row of a corrupt file may leave, so where such files are passed over, each is first read through.
  Status ReadThrough(const SourceFile& file, InputFile& input, const ReadOptions& options,
                     const Monitor& monitor) const {
    ReadRequest request = TRY(SurveyRequest(options, {}, {}));
    const SourceFile* const only = &file;
    if (HasOwnTypes(options.format))
      request.columns = TRY(SurveyFiles(env_, {&only, 1}, request, SurveyDepth::kSample, monitor)).columns;
    const std::unique_ptr<FileReader> reader = TRY(FileReader::For(request));
    for (PartCursor part(request, file, input, {}); TRY(part.Next());) {
      TRY(reader->Start(part.file(), {}));
      for (ReadFaults faults; TRY(reader->Next(faults)); faults.clear()) TRY(monitor.CheckCancelled());
    }
    return {};
  }

  Result<std::vector<const SourceFile*>> UsableFiles(const ReadOptions& options, const Monitor& monitor) const {
    std::vector<const SourceFile*> usable;
    std::vector<std::string> unsettled;
    std::vector<Reject> corrupt;
    for (const SourceFile& file : files_) {
      TRY(monitor.CheckCancelled());
      const std::unique_ptr<InputFile> input = TRY(OpenIfSettled(env_, file, options.listing));
      const Status read =
          input && options.faults.SkipsCorruptFiles() ? ReadThrough(file, *input, options, monitor) : Status();
      if (!input) {
        unsettled.push_back(file.shown);
      } else if (!read && IsCorruptFile(read.error())) {
        corrupt.push_back({.path = file.shown, .reason = read.error().message});
      } else {
        usable.push_back(&file);
      }
    }
    NoticeFiles(monitor, unsettled, "Not read, as they are empty, still being written or gone");
    TRY(ReportCorruptFiles(env_.storage, options.faults, corrupt, monitor));
    return usable;
  }

  Env env_;
  std::vector<SourceFile> files_;
  QueryNotes notes_;
  ReadRequest request_;
  Schema schema_;
  std::vector<Task> tasks_;
};

}  // namespace

Result<ReadFilesCall> BindReadFilesCall(const PlanContext& context, const SqlSource& source, const Expr& call) {
  constexpr ReaderSignature kSignature{"read_files('path', option => value, ...)"};
  ReaderArguments arguments = TRY(kSignature.Bind(context, source, call));
  return ReadFilesCall{std::move(arguments.subject), std::move(arguments.options)};
}

Result<std::optional<FileFormat>> TakeFormat(const SqlSource& source, std::vector<SqlOption>& options) {
  const auto is_format = [](const SqlOption& option) { return EqualsIgnoreCase(option.key.text, "format"); };
  const auto stated = std::ranges::find_if(options, is_format);
  const auto is_change_format = [](const SqlOption& option) {
    return EqualsIgnoreCase(option.key.text, "changeFormat");
  };
  if (stated == options.end())
    return std::ranges::any_of(options, is_change_format) ? std::optional(FileFormat::kJson) : std::nullopt;
  const FileFormat format = TRY(source.At(stated->value.span, ParseFileFormat(stated->value.text)));
  options.erase(stated);
  return format;
}

Result<ListedFiles> ListFiles(const PlanContext& context, const SqlSource& source, const StringLiteral& path,
                              std::vector<SqlOption>& options, std::span<const std::string> excluded) {
  const ResolvedPath root = TRY(source.At(path.span, context.resolver.ResolvePath(path.text)));
  std::optional<FileFormat> format = TRY(TakeFormat(source, options));
  // Listing is the same for all formats, and this one has no options of its own.
  Monitor silent;
  const ReadOptions listing =
      TRY(BindReadOptions(context.With(silent), source, path.span, {.format = FileFormat::kBinaryFile}, options));
  SourceSelection selection{.root = root.path, .shown_root = root.shown, .excluded = ExcludedFolders(context, listing)};
  selection.excluded.append_range(excluded);
  std::vector<SourceFile> files =
      TRY(source.At(path.span, Discover(context.env.storage, selection, listing, context.monitor)));
  const bool is_stated = format.has_value();
  if (!is_stated) format = TRY(source.At(path.span, DetectFormat(context.env, files, listing)));
  const auto is_named_so = [&](const SourceFile& file) { return FormatOfFileName(file.shown) == format; };
  const bool is_from_content = !is_stated && format && std::ranges::none_of(files, is_named_so);
  return ListedFiles{std::move(files), format.value_or(FileFormat::kCsv), is_from_content};
}

Result<BoundQuery> ScanFiles(const PlanContext& context, const SqlSource& source, const ReadFilesCall& call) {
  const SourceSpan span = call.path.span;
  std::vector<SqlOption> settings = call.options;
  auto [files, format, is_from_content] = TRY(ListFiles(context, source, call.path, settings));
  // The console goes by this notice.
  if (is_from_content && format != FileFormat::kCsv)
    context.monitor.Notice(Format("The content shows the format {}.", FormatName(format)));
  ReadOptions options = TRY(BindReadOptions(context, source, span, {.format = format, .infer_types = true}, settings));
  const bool is_inferred = !options.schema.given && format != FileFormat::kText && format != FileFormat::kBinaryFile;
  options.csv.assumes_header = is_inferred;
  if (is_inferred && !options.faults.rescued_column && options.schema.rescues != false)
    options.faults.rescued_column = kRescuedData;
  ReadRequest request = TRY(source.At(span, SurveyRequest(options, context.session.zone, {})));
  auto rows = std::make_shared<FilesSource>(context.env, std::move(files), context.monitor);
  TRY(source.At(span, rows->Plan(std::move(request), context.monitor)));
  BoundQuery scan = ScanOf(context, std::move(rows));
  scan.columns.back().hidden = true;
  return scan;
}

}  // namespace lakeload
