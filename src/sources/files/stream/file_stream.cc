#include "sources/files/stream/file_stream.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/container/format_detection.h"
#include "sources/files/file_parts.h"
#include "sources/files/planning/source_schema.h"
#include "sources/files/stream/backlog.h"
#include "sources/files/stream/stream_schema.h"
#include "storage/path.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

// Gives the reader's options for a format.
using OptionBinder = std::function<Result<ReadOptions>(FileFormat)>;

class FileStream final : public FlowSource {
 public:
  FileStream(const FlowContext& context, LoadRequest load, FileStreamOptions options, OptionBinder bind_options)
      : context_(context),
        request_(context.request),
        env_(context.planning.env),
        load_(std::move(load)),
        options_(std::move(options)),
        bind_options_(std::move(bind_options)) {}

  Status Discover(const Snapshot& table) override {
    TRY(CheckStillCurrent(request_, table));
    if (!backlog_) return Start(table);
    TRY(backlog_->Discover(table, newest_micros_));
    return backlog_->Clean(table);
  }

  Result<std::optional<StreamProgress>> LoadBatch(const Snapshot& table, bool is_limited) override {
    // A batch may turn out to hold nothing, as when another process has loaded its files.
    while (!backlog_->files().empty() || load_.starts_over) {
      std::vector<SourceFile> files = backlog_->Take(is_limited);
      if (!TRY(SettleFormat(files))) {
        LoadResult nothing;
        for (const SourceFile& file : files) nothing.unsettled.insert(file.path);
        backlog_->Settle(files, nothing);
        continue;
      }
      TRY(PrepareReading(files));
      const LoadResult result = TRY(Run(TRY(table.Refresh()), files, false));
      load_.starts_over.reset();
      backlog_->Settle(files, result);
      TRY(backlog_->Clean(table));
      if (result.files == 0) continue;
      return StreamProgress{.source = Format("CloudFilesSource[{}]", load_.selection.shown_root),
                            .batch_id = batch_id_,
                            .input_rows = result.rows_read + result.rejects,
                            .output_rows = result.rows,
                            .rejected_rows = result.rejects,
                            .files = result.files,
                            .files_outstanding = std::ssize(backlog_->files()),
                            .bytes_outstanding = backlog_->bytes()};
    }
    return std::nullopt;
  }

  Status Wait(int64_t micros) override { return backlog_->Wait(micros); }
  [[nodiscard]] bool is_notified() const override { return backlog_->is_notified(); }

 private:
  [[nodiscard]] bool Waits() const { return request_.trigger.kind == Trigger::Kind::kProcessingTime; }

  Status Start(const Snapshot& table) {
    const Json state = Json::parse(load_.starts_over ? "{}" : TRY(Ledger::Open(table)).StateOf(request_.id));
    newest_micros_ = state.value("newestFile", int64_t{0});
    if (options_.others_loads == Ownership::kForeign && state.contains("adopts"))
      options_.others_loads = state["adopts"] == true ? Ownership::kOwn : Ownership::kHidden;
    load_.loader.others = options_.others_loads;
    load_.selection.excluded.push_back(table.location());
    if (load_.shape.query)
      schema_.emplace(env_, context_.planning.monitor, options_,
                      options_.schema_location.value_or(request_.checkpoint));
    TRY(backlog_.emplace(context_.planning, load_, options_, Waits()).Start());
    TRY(backlog_->Discover(table, newest_micros_));
    // A RESTORE can take the state away, but must not make the stream pass over the files that it undid.
    const std::string marker = JoinPath(request_.checkpoint, "started");
    if (!options_.includes_existing && !TRY(env_.storage.Stat(marker))) {
      if (state.empty()) {
        const std::vector<SourceFile> existing = backlog_->Take(false);
        TRY(Run(table, existing, true));
        backlog_->Forget(existing);
      }
      load_.starts_over.reset();
      TRY(env_.storage.Replace(marker, ""));
    }
    return backlog_->Clean(table);
  }

  // False if no file of the batch is finished, so that none can show the format.
  Result<bool> SettleFormat(const std::vector<SourceFile>& batch) {
    if (batch.empty() || !bind_options_) return true;
    const std::optional<FileFormat> format = TRY(DetectFormat(env_, batch, load_.shape.options));
    if (format) load_.shape.options = TRY(std::exchange(bind_options_, {})(*format));
    return format.has_value();
  }

  // Settles the first schema, unless this batch can do that on the way.
  Status PrepareReading(const std::vector<SourceFile>& batch) {
    if (batch.empty() || !schema_) return {};
    TRY(schema_->Refresh());
    if (schema_->is_known() || (backlog_->files().empty() && batch.size() <= kSchemaSampleFiles)) return {};
    std::vector<const SourceFile*> all = AddressesOf(batch);
    for (const SourceFile& file : backlog_->files()) all.push_back(&file);
    return schema_->Infer(all, TRY(SurveyRequest(load_.shape.options, context_.planning.session.zone, {})));
  }

  Status Complete(const Ledger& ledger, const std::vector<SourceFile>& files, StagedEntries& staged, Changes& changes) {
    TRY(CheckStillCurrent(request_, ledger.table()));
    if (schema_) TRY(schema_->Confirm());
    Json state = Json::parse(ledger.StateOf(request_.id));
    batch_id_ = state.value("batches", int64_t{0});
    state["batches"] = batch_id_ + (changes.metrics["numInputFiles"] != "0" ? 1 : 0);
    // A file that is dated in the future must not make all others look old.
    for (const SourceFile& file : files)
      newest_micros_ = std::max(newest_micros_, std::min(file.modified_micros, env_.clock.NowMicros()));
    state["newestFile"] = newest_micros_;
    if (options_.others_loads != Ownership::kForeign) state["adopts"] = options_.others_loads == Ownership::kOwn;
    staged.states[request_.id] = state.dump();
    NameAsBatch(changes, request_.id, batch_id_, load_.starts_over.has_value());
    return {};
  }

  Result<LoadResult> Run(const Snapshot& table, const std::vector<SourceFile>& files, bool passes_over) {
    LoadBatchPlan batch{
        .files = files, .index = backlog_->index(), .passes_over = passes_over, .retries_soon = Waits()};
    batch.complete = [&](const Ledger& ledger, StagedEntries& staged, Changes& changes) {
      return Complete(ledger, files, staged, changes);
    };
    if (schema_) {
      batch.find_schema = [&](std::span<const SourceFile* const> pending, const ReadRequest& request,
                              SurveyDepth depth) { return schema_->ForBatch(pending, request, depth); };
    }
    while (true) {
      Result<LoadResult> result = Load(context_.BatchPlanning(), context_.engine, table, load_, &batch);
      if (result || result.error().kind != ErrorKind::kConcurrentChange) return result;
    }
  }

  const FlowContext& context_;
  const Flow& request_;
  Env env_;
  LoadRequest load_;
  FileStreamOptions options_;
  // Set until the first files have shown their format.
  OptionBinder bind_options_;
  std::optional<StreamSchema> schema_;
  std::optional<Backlog> backlog_;
  int64_t newest_micros_ = 0;
  int64_t batch_id_ = 0;
};

}  // namespace

Result<std::unique_ptr<FlowSource>> OpenFileStream(const FlowContext& context, const Input& input) {
  const Flow& request = context.request;
  const PlanContext planning = context.planning.With(input.resolver);
  FileStreamCall call = TRY(BindFileStream(planning, input.source, input.relation));
  const SourceSpan span = call.read.path.span;
  const ResolvedPath root = TRY(input.source.At(span, input.resolver.ResolvePath(call.read.path.text)));
  if (call.stream.clean != CleanMode::kOff)
    TRY(input.source.At(span, input.resolver.ResolvePath(call.read.path.text, Use::kWrite)));
  std::vector<SqlOption> options = call.read.options;
  const std::optional<FileFormat> format = TRY(TakeFormat(input.source, options));
  OptionBinder bind_options = [&context, input, call](FileFormat known) {
    return BindStreamReadOptions(context.planning.With(input.resolver), input.source, call, known);
  };
  // Listing is the same for all formats, and this one has no options of its own.
  Monitor silent;
  const ReadOptions read =
      format ? TRY(std::exchange(bind_options, {})(*format))
             : TRY(BindStreamReadOptions(planning.With(silent), input.source, call, FileFormat::kBinaryFile));
  LoadRequest load{
      .selection = {.root = root.path, .shown_root = root.shown, .excluded = ExcludedFolders(planning, read)},
      .shape = {.source = request.source,
                .source_span = request.query->span,
                .query = request.query,
                .merge_schema = request.merge_schema,
                .widens_types = call.stream.evolution == EvolutionMode::kWidenTypes,
                .options = read,
                .table_name = request.table_name},
      .keys = KeysOf(planning.resolver.catalog()),
      .on_change = call.stream.on_change == GrownFiles::kAppend ? OnChange::kAppend : OnChange::kSkip,
      .follows_open_files = true,
      .reloads_changed = call.stream.allows_overwrites,
      .loader = {.source = StreamSourceName(request.id),
                 .selection = SelectionOf(options),
                 .reading = ReadingOf(read.format, options)},
      .partition_by = request.partition_by,
      .starts_over = request.starts_over};
  const std::optional<std::string>& archive = call.stream.move_destination;
  if (root.path == request.checkpoint || root.path == archive) {
    return input.source.FailAt(span, "INVALID_OPTIONS.INVALID_VALUE",
                               "Neither the checkpoint nor cleanSource.moveDestination can be the source folder.");
  }
  load.selection.excluded.push_back(request.checkpoint);
  if (archive) load.selection.excluded.push_back(*archive);
  return std::make_unique<FileStream>(context, std::move(load), std::move(call.stream), std::move(bind_options));
}

Result<std::unique_ptr<FlowSource>> WatchLoad(const FlowContext& context, LoadRequest load, FileStreamOptions options) {
  load.shape.options.faults.rejects_by_default = true;
  load.reloads_changed = options.allows_overwrites;
  if (load.reloads_changed && load.on_change == OnChange::kAppend && !load.follows_open_files)
    load.on_change = OnChange::kSkip;
  if (options.move_destination) load.selection.excluded.push_back(*options.move_destination);
  return std::make_unique<FileStream>(context, std::move(load), std::move(options), OptionBinder());
}

}  // namespace lakeload
