#include "commands/copy_into.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/definition.h"
#include "commands/storage_access.h"
#include "commands/transaction.h"
#include "formats/xml/records.h"
#include "ingest/file_stream.h"
#include "plan/read_files.h"
#include "plan/source_schema.h"
#include "sql/parser.h"
#include "storage/path.h"

namespace lakeload {
namespace {

Status SetCopyOption(LoadRequest& request, const std::string& name, const std::string& value) {
  if (EqualsIgnoreCase(name, "force")) {
    request.force = TRY(ParseFlag(name, value));
  } else if (EqualsIgnoreCase(name, "mergeSchema")) {
    request.shape.merge_schema = TRY(ParseFlag(name, value));
  } else if (EqualsIgnoreCase(name, "markLoaded")) {
    request.marks_loaded = TRY(ParseFlag(name, value));
  } else if (EqualsIgnoreCase(name, "onChange")) {
    request.replaces_changed = EqualsIgnoreCase(value, "replace");
    if (!request.replaces_changed && !EqualsIgnoreCase(value, "skip")) {
      return Fail("INVALID_OPTIONS.INVALID_VALUE", "The option onChange is {}, but it must be 'skip' or 'replace'.",
                  Quoted(value));
    }
  } else {
    ReadOptions unused;
    const std::string help =
        SetReadOption(unused, name, value)
            ? " It belongs in FORMAT_OPTIONS."
            : Suggestion(name, std::to_array<std::string>({"force", "mergeSchema", "markLoaded", "onChange"}));
    return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "{} is no copy option.{}", Quoted(name), help);
  }
  if (request.marks_loaded && request.force)
    return Fail("INVALID_OPTIONS.INVALID_VALUE", "markLoaded loads no file and force loads all. Choose one.");
  return {};
}

Result<ReadOptions> ToReadOptions(const CommandContext& context, const CopyIntoStatement& statement,
                                  ReadOptions defaults) {
  const SqlSource& source = context.source;
  defaults.format = TRY(source.At(statement.file_format.span, ParseFileFormat(statement.file_format.text)));
  for (const SqlOption& option : statement.format_options) {
    if (std::ranges::contains(Split("force markloaded onchange", ' '), ToLower(option.key.text))) {
      return source.FailAt(option.key.span, "INVALID_OPTIONS.UNKNOWN_OPTION",
                           "{} is no format option. It belongs in COPY_OPTIONS.", Quoted(option.key.text));
    }
  }
  return BindReadOptions(context.planning, source, statement.file_format.span, std::move(defaults),
                         statement.format_options);
}

Result<Snapshot> OpenTarget(const CommandContext& context, const QualifiedName& name) {
  const ResolvedTable target = TRY(context.ResolveTable(name, Use::kWrite));
  std::optional<Snapshot> table = TRY(Snapshot::Find(context.env, target.location));
  if (table) TRY(RefuseIfRefreshed(context, name, table->metadata(), "COPY INTO"));
  if (table) return *std::move(table);
  return context.source.FailAt(name.span, "DELTA_MISSING_DELTA_TABLE_COPY_INTO",
                               "There is no Delta table at {0}. Create it first: CREATE TABLE {0}.", target.shown);
}

Result<LoadRequest> ToRequest(const CommandContext& context, const CopyIntoStatement& statement,
                              const ReadOptions& defaults) {
  TRY(UseStorageAccess(context, statement.source_access, TRY(context.ResolvePath(statement.source, Use::kNone)).path,
                       Use::kRead));
  if (statement.target_access)
    TRY(UseStorageAccess(context, statement.target_access,
                         TRY(context.ResolveTable(statement.target, Use::kNone)).location, Use::kWrite));
  const ResolvedPath source = TRY(context.ResolvePath(statement.source));
  LoadRequest request{.selection = {.root = source.path, .shown_root = source.shown},
                      .shape = {.source = context.source,
                                .source_span = statement.source.span,
                                .select = statement.select,
                                .where = statement.where,
                                .by_position = statement.by_position,
                                .columns = statement.columns,
                                .options = TRY(ToReadOptions(context, statement, defaults)),
                                .table_name = TRY(context.ResolveTable(statement.target, Use::kNone)).shown},
                      .keys = KeysOf(context.resolver.catalog())};
  for (const SqlOption& option : statement.copy_options) {
    TRY(context.source.At(option.key.span, SetCopyOption(request, option.key.text, option.value.text)));
  }
  for (const StringLiteral& file : statement.files) request.selection.files.push_back(file.text);
  if (statement.pattern) request.selection.pattern = statement.pattern->text;

  if (!request.force && !request.marks_loaded) request.viewpoint.others = Standing::kForeign;
  request.selection.excluded = ExcludedFolders(context.planning, request.shape.options);
  return request;
}

Result<CommandResult> CopyInto(const CommandContext& context, const CopyIntoStatement& statement,
                               const ReadOptions& defaults) {
  LoadRequest request = TRY(ToRequest(context, statement, defaults));
  const Snapshot table = TRY(OpenTarget(context, statement.target));
  request.selection.excluded.push_back(table.location());
  if (statement.explains) {
    CommandResult result{{{"path", TypeKind::kString}, {"action", TypeKind::kString}, {"reason", TypeKind::kString}}};
    for (const FileVerdict& file : TRY(Explain(context.planning, table, request)))
      result.rows.push_back({file.path, file.loads ? "load" : "skip", file.reason});
    result.feeds_tables = false;
    return result;
  }
  if (statement.validate) {
    LoadPreview preview =
        TRY(Validate(context.planning, context.engine, table, request, statement.validate->rows.value_or(INT64_MAX)));
    return CommandResult{.schema = std::move(preview.schema), .rows = std::move(preview.rows), .feeds_tables = false};
  }
  if (request.marks_loaded) TRY(MarkLoaded(context.planning, table, request));
  const LoadResult loaded =
      request.marks_loaded ? LoadResult() : TRY(Load(context.planning, context.engine, table, request));
  return Counts({{"num_affected_rows", loaded.rows + loaded.replaced_rows},
                 {"num_inserted_rows", loaded.rows},
                 {"num_skipped_corrupt_files", loaded.corrupt_files}});
}

CopyIntoStatement ToStatement(const FolderLoad& load, QualifiedName target) {
  CopyIntoStatement copy{
      .target = std::move(target), .source = {load.path}, .copy_options = {{{"mergeSchema"}, {"true"}}}};
  for (const auto& [name, value] : load.options) copy.format_options.push_back({{name}, {value}});
  return copy;
}

// Completes the statement from the files that are there, and creates its table.
Result<ReadOptions> PrepareFolderLoad(const CommandContext& context, const ListedFiles& listed,
                                      CopyIntoStatement& copy) {
  copy.file_format.text = FormatName(listed.format);
  ReadOptions defaults{.infer_types = true, .csv = {.assumes_header = true}};
  const auto names_rows = [](const SqlOption& option) { return EqualsIgnoreCase(option.key.text, "rowTag"); };
  const auto first = std::ranges::find_if(listed.files, &SourceFile::size);
  if (listed.format == FileFormat::kXml && first != listed.files.end() &&
      std::ranges::none_of(copy.format_options, names_rows)) {
    defaults.xml.row_tag = TRY(GuessRowTag(*TRY(context.env.storage.Open(first->path))));
  }
  TRY(Run(context, CreateTableStatement{.name = copy.target, .if_not_exists = true}));
  return defaults;
}

// The first file shows the format.
Result<ListedFiles> AwaitFiles(const CommandContext& context, CopyIntoStatement& copy) {
  for (bool is_first = true;; is_first = false) {
    std::vector<SqlOption> options = copy.format_options;
    Monitor silent;
    const PlanContext& planning = context.planning;
    Result<ListedFiles> listed =
        ListFiles({planning.env, planning.resolver, silent, planning.session}, context.source, copy.source, options);
    if (listed ? std::ranges::any_of(listed->files, &SourceFile::size) : listed.error().error_class != kPathNotFound) {
      copy.format_options = std::move(options);
      return listed;
    }
    if (is_first) context.monitor.Notice(Format("Waiting for the first file in {}.", copy.source.text));
    TRY(context.monitor.CheckCancelled());
    context.env.clock.SleepMicros(100'000);
  }
}

}  // namespace

Result<CommandResult> RunFolderLoad(const CommandContext& context, const FolderLoad& load) {
  CopyIntoStatement copy = ToStatement(load, TRY(ParseTableName(load.table)));
  const ListedFiles listed = TRY(ListFiles(context.planning, context.source, copy.source, copy.format_options));
  const ReadOptions defaults = TRY(PrepareFolderLoad(context, listed, copy));
  return CopyInto(context, copy, defaults);
}

Status WatchFolder(const CommandContext& context, const FolderLoad& load,
                   const std::function<Status(CommandResult)>& report) {
  CopyIntoStatement copy = ToStatement(load, TRY(ParseTableName(load.table)));
  // Events do not cross a network file system, so there are listings too.
  const FileStreamOptions watching{.is_notified = true, .backfill_micros = 10 * kMicrosPerSecond};
  FileStreamOptions options = TRY(TakeStreamOptions(context.planning, context.source, copy.format_options, watching));
  if (options.clean != CleanMode::kOff) TRY(context.ResolvePath(copy.source, Use::kWrite));
  const ReadOptions defaults = TRY(PrepareFolderLoad(context, TRY(AwaitFiles(context, copy)), copy));
  const Snapshot table = TRY(OpenTarget(context, copy.target));
  StreamRequest request{.id = std::string(kCopySource),
                        .checkpoint = JoinPath(table.location(), "_streams/load"),
                        .trigger = {Trigger::Kind::kProcessingTime}};
  Status reported;
  request.listener.on_progress = [&](const StreamProgress& batch) {
    reported = report(Counts({{"batch", batch.batch_id},
                              {"num_files", batch.files},
                              {"num_inserted_rows", batch.output_rows},
                              {"num_rejected_records", batch.rejected_rows},
                              {"num_files_outstanding", batch.files_outstanding}}));
    if (!reported) context.monitor.cancelled = true;
  };
  const StreamContext stream{context.planning, context.engine, request};
  const std::unique_ptr<StreamSource> source =
      TRY(WatchLoad(stream, TRY(ToRequest(context, copy, defaults)), std::move(options)));
  const Status ran = RunStream(stream, *source, table);
  return reported ? ran : reported;
}

Result<CommandResult> RunCopyInto(const CommandContext& context, const CopyIntoStatement& statement) {
  return CopyInto(context, statement, {});
}

}  // namespace lakeload
