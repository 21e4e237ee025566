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
        load_(std::move(load)),
        options_(std::move(options)),
        bind_options_(std::move(bind_options)) {}

  Status Discover(const Snapshot& table) override {
    if (!backlog_) TRY(Start(table));
    TRY(backlog_->Discover(table, newest_micros_));
    return backlog_->Clean(table);
  }

  Result<bool> OpenBatch(const Snapshot& /*table*/, BatchScope scope) override {
    only_marks_ = scope == BatchScope::kStartingPoint;
    if (only_marks_) {
      // A RESTORE can take the state away, but must not make the stream pass over the files that it undid.
      if (options_.includes_existing || TRY(env_.storage.Stat(started_marker_))) return false;
      if (has_state_) return env_.storage.Replace(started_marker_, "").transform([] { return false; });
      return Open(backlog_->Take(/*is_limited=*/false));
    }
    while (!backlog_->files().empty() || flow_.starts_over) {
      std::vector<SourceFile> files = backlog_->Take(scope == BatchScope::kLimited);
      if (TRY(SettleFormat(files))) return PrepareReading(files).transform([&] { return Open(std::move(files)); });
      FileOutcomes outcomes;
      for (const SourceFile& file : files) outcomes.unsettled.insert(file.path);
      backlog_->Settle(files, outcomes);
    }
    return false;
  }

  Result<std::optional<BatchOutput>> WriteBatch(const BatchTarget& target) override {
    std::optional<BatchOutput> output = TRY(batch_->Write(target));
    if (!output) return output;
    // A file that is dated in the future must not make all others look old.
    for (const SourceFile& file : batch_->files())
      newest_micros_ = std::max(newest_micros_, std::min(file.modified_micros, env_.clock.NowMicros()));
    Json state = {{"newestFile", newest_micros_}};
    if (options_.others_loads != Ownership::kForeign) state["adopts"] = options_.others_loads == Ownership::kOwn;
    output->state = state.dump();
    output->progress.source = Format("CloudFilesSource[{}]", load_.selection.shown_root);
    output->progress.files_outstanding = std::ssize(backlog_->files());
    output->progress.bytes_outstanding = backlog_->bytes();
    return output;
  }

  Status CloseBatch(const Snapshot& table, const BatchResult& result) override {
    const FileOutcomes outcomes = batch_->Report(result);
    if (only_marks_) {
      backlog_->Forget(batch_->files());
      TRY(env_.storage.Replace(started_marker_, ""));
    } else {
      backlog_->Settle(batch_->files(), outcomes);
    }
    batch_.reset();
    return backlog_->Clean(table);
  }

  Status Wait(int64_t micros) override { return backlog_->Wait(micros); }
  [[nodiscard]] bool is_notified() const override { return backlog_->is_notified(); }

 private:
  [[nodiscard]] bool Waits() const { return flow_.trigger.kind == Trigger::Kind::kProcessingTime; }

  Status Start(const Snapshot& table) {
    TRY(CheckLoadable(table, load_));
    const Json state = Json::parse(flow_.starts_over ? "{}" : TRY(Ledger::Open(table)).StateOf(flow_.id));
    has_state_ = !state.empty();
    newest_micros_ = state.value("newestFile", int64_t{0});
    if (options_.others_loads == Ownership::kForeign && state.contains("adopts"))
      options_.others_loads = state["adopts"] == true ? Ownership::kOwn : Ownership::kHidden;
    if (options_.others_loads == Ownership::kForeign && flow_.shares_table) options_.others_loads = Ownership::kHidden;
    load_.loader.others = options_.others_loads;
    load_.selection.excluded.push_back(table.location());
    if (load_.shape.query)
      schema_.emplace(env_, context_.planning.monitor, options_, options_.schema_location.value_or(flow_.checkpoint));
    return backlog_.emplace(context_, load_, options_, Waits()).Start(table);
  }

  bool Open(std::vector<SourceFile> files) {
    batch_.emplace(context_, load_, std::move(files), backlog_->index(),
                   FileBatch::OfStream{schema_ ? &*schema_ : nullptr, only_marks_, Waits()});
    return true;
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

  const FlowContext& context_;
  const Flow& flow_ = context_.flow;
  Env env_ = context_.planning.env;
  const std::string started_marker_ = JoinPath(flow_.checkpoint, "started");
  LoadRequest load_;
  FileStreamOptions options_;
  // Set until the first files have shown their format.
  OptionBinder bind_options_;
  std::optional<StreamSchema> schema_;
  std::optional<Backlog> backlog_;
  int64_t newest_micros_ = 0;
  bool has_state_ = false;
  std::optional<FileBatch> batch_;
  bool only_marks_ = false;
};

}  // namespace

Result<std::unique_ptr<FlowSource>> OpenFileStream(const FlowContext& context, const Input& input) {
  const Flow& flow = context.flow;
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
      .shape = {.source = flow.source,
                .source_span = flow.query->span,
                .query = flow.query,
                .merge_schema = flow.merge_schema,
                .widens_types = call.stream.evolution == EvolutionMode::kWidenTypes,
                .options = read,
                .table_name = flow.table_name,
                .shown_root = root.shown},
      .keys = KeysOf(planning.resolver.catalog()),
      .on_change = call.stream.on_change,
      .follows_open_files = true,
      .reloads_changed = call.stream.allows_overwrites,
      .loader = {.source = StreamSourceName(flow.id),
                 .selection = SelectionOf(options),
                 .reading = ReadingOf(read.format, options)}};
  const std::optional<std::string>& archive = call.stream.move_destination;
  if (root.path == flow.checkpoint || root.path == archive) {
    return input.source.FailAt(span, "INVALID_OPTIONS.INVALID_VALUE",
                               "Neither the checkpoint nor cleanSource.moveDestination can be the source folder.");
  }
  load.selection.excluded.push_back(flow.checkpoint);
  if (archive) load.selection.excluded.push_back(*archive);
  return std::make_unique<FileStream>(context, std::move(load), std::move(call.stream), std::move(bind_options));
}

Result<std::unique_ptr<FlowSource>> WatchLoad(const FlowContext& context, LoadRequest load, FileStreamOptions options) {
  load.shape.options.faults.rejects_by_default = true;
  load.shape.shown_root = load.selection.shown_root;
  load.reloads_changed = options.allows_overwrites;
  if (load.reloads_changed && load.on_change == OnChange::kAppend && !load.follows_open_files)
    load.on_change = OnChange::kSkip;
  if (options.move_destination) load.selection.excluded.push_back(*options.move_destination);
  return std::make_unique<FileStream>(context, std::move(load), std::move(options), OptionBinder());
}

}  // namespace lakeload
