#include "commands/flows/copy_into.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "commands/catalog/storage_access.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/attempt.h"
#include "flow/coordinator.h"
#include "formats/container/part_cursor.h"
#include "formats/source/file_names.h"
#include "formats/source/settled_file.h"
#include "formats/xml/records.h"
#include "ledger/path_column.h"
#include "sources/files/file_parts.h"
#include "sources/files/planning/source_schema.h"
#include "sources/files/read_files.h"
#include "sources/files/stream/file_stream.h"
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
    const std::vector<std::string_view> names = {"skip", "append", "replace"};
    const auto found = std::ranges::find(names, ToLower(value));
    if (found == names.end()) {
      return Fail("INVALID_OPTIONS.INVALID_VALUE",
                  "The option onChange is {}, but it must be 'skip', 'append' or 'replace'.", Quoted(value));
    }
    request.on_change = static_cast<OnChange>(found - names.begin());
    request.follows_open_files = true;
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
  if (table) return table->InSession(context.zone, context.monitor);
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

  request.loader.selection = SelectionOf(statement.format_options);
  request.loader.reading = ReadingOf(request.shape.options.format, statement.format_options);
  request.recipe = RecipeOf(statement);
  if (!request.force && !request.marks_loaded) request.loader.others = Ownership::kForeign;
  request.selection.excluded = ExcludedFolders(context.planning, request.shape.options);
  return request;
}

Result<CommandResult> CopyInto(const CommandContext& context, const CopyIntoStatement& statement, LoadRequest request) {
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
  if (!load.on_change.empty()) copy.copy_options.push_back({{"onChange"}, {load.on_change}});
  for (const auto& [name, value] : load.options) copy.format_options.push_back({{name}, {value}});
  return copy;
}

// The table may lie in the folder that it is loaded from.
Result<ListedFiles> ListSource(const CommandContext& context, const PlanContext& planning,
                               const CopyIntoStatement& copy, std::vector<SqlOption>& options) {
  std::vector<std::string> excluded;
  if (const Result<ResolvedTable> table = context.ResolveTable(copy.target, Use::kNone))
    excluded.push_back(table->location);
  return ListFiles(planning, context.source, copy.source, options, excluded);
}

Result<std::optional<std::string>> GuessRowTagOf(const CommandContext& context, const SourceFile& file,
                                                 std::span<const SqlOption> options) {
  ReadRequest request{.options = {.format = FileFormat::kXml}};
  for (const SqlOption& option : options) TRY(SetReadOption(request.options, option.key.text, option.value.text));
  if (request.options.xml.row_tag) return request.options.xml.row_tag;
  const std::unique_ptr<InputFile> input = TRY(context.env.storage.Open(file.path));
  PartCursor part(request, file, *input, {});
  if (!TRY(part.Next())) return std::nullopt;
  return TRY(GuessRowTag(part.file()));
}

// Completes the statement from the files that are there and from the table, which it creates.
Result<LoadRequest> PrepareFolderLoad(const CommandContext& context, const FolderLoad& load, const ListedFiles& listed,
                                      CopyIntoStatement& copy) {
  copy.file_format.text = FormatName(listed.format);
  ReadOptions defaults{.infer_types = true, .csv = {.assumes_header = true}};
  const auto first = std::ranges::find_if(listed.files, &SourceFile::size);
  if (listed.format == FileFormat::kXml && first != listed.files.end()) {
    const Result<std::optional<std::string>> tag = GuessRowTagOf(context, *first, copy.format_options);
    if (!tag) return WithShownPath(tag.error(), first->path, first->shown);
    defaults.xml.row_tag = *tag;
  }
  TRY(Run(context, CreateTableStatement{.name = copy.target, .if_not_exists = true}));

  std::string column = load.path_column;
  if (column.empty()) column = RememberedPathColumn(TRY(Ledger::Open(TRY(OpenTarget(context, copy.target)))));
  if (column.empty() && EqualsIgnoreCase(load.on_change, "replace")) column = "source_file";
  if (!column.empty()) {
    copy.select = {{.expr = {.kind = ExprKind::kStar}},
                   {.expr = {.kind = ExprKind::kColumn, .path = {"_metadata", "file_path"}}, .aliases = {{column}}}};
  }
  LoadRequest request = TRY(ToRequest(context, copy, defaults));
  request.is_folder_load = true;
  if (load.on_change.empty()) request.on_change = OnChange::kAppend;
  return request;
}

// The first finished file shows the format.
Result<ListedFiles> AwaitFiles(const CommandContext& context, CopyIntoStatement& copy, bool follows_open_files) {
  // One that cannot be opened counts too, so that the load tells why.
  const auto is_finished = [&](const SourceFile& file) {
    return (follows_open_files && file.size > 0) || OpenIfSettled(context.env, file, {}) != nullptr;
  };
  Monitor silent;
  const PlanContext planning = context.planning.With(silent);
  bool had_finished_file = false;
  for (bool is_first = true;; is_first = false) {
    std::vector<SqlOption> options = copy.format_options;
    Result<ListedFiles> listed = ListSource(context, planning, copy, options);
    if (!listed && listed.error().kind != ErrorKind::kPathNotFound) return listed;
    const bool has_finished_file = listed && std::ranges::any_of(listed->files, is_finished);
    // A file may have been finished only after the listing had looked for its format.
    if (has_finished_file && std::exchange(had_finished_file, true)) {
      copy.format_options = std::move(options);
      return listed;
    }
    if (has_finished_file) continue;
    if (is_first) context.monitor.Notice(Format("Waiting for the first file in {}.", copy.source.text));
    TRY(context.monitor.CheckCancelled());
    context.env.clock.SleepMicros(100'000);
  }
}

}  // namespace

Result<CommandResult> RunFolderLoad(const CommandContext& context, const FolderLoad& load) {
  CopyIntoStatement copy = ToStatement(load, TRY(ParseTableName(load.table)));
  const ListedFiles listed = TRY(ListSource(context, context.planning, copy, copy.format_options));
  LoadRequest request = TRY(PrepareFolderLoad(context, load, listed, copy));
  return CopyInto(context, copy, std::move(request));
}

Status WatchFolder(const CommandContext& context, const FolderLoad& load,
                   const std::function<Status(CommandResult)>& report) {
  CopyIntoStatement copy = ToStatement(load, TRY(ParseTableName(load.table)));
  // Events do not cross a network file system, so there are listings too.
  const FileStreamOptions watching{.is_notified = true, .backfill_micros = 10 * kMicrosPerSecond};
  FileStreamOptions options = TRY(TakeStreamOptions(context.planning, context.source, copy.format_options, watching));
  if (options.clean != CleanMode::kOff) TRY(context.ResolvePath(copy.source, Use::kWrite));
  LoadRequest loading =
      TRY(PrepareFolderLoad(context, load, TRY(AwaitFiles(context, copy, load.on_change == "append")), copy));
  const Snapshot table = TRY(OpenTarget(context, copy.target));
  Flow request{.id = std::string(kCopySource),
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
  request.check_table = [&](const Snapshot& base) {
    return RefuseIfRefreshed(context, copy.target, base.metadata(), "COPY INTO");
  };
  const Status ran = RunStream(context.planning, context.engine, table, request, [&](const FlowContext& stream) {
    return WatchLoad(stream, std::move(loading), std::move(options));
  });
  return reported ? ran : reported;
}

Result<CommandResult> RunCopyInto(const CommandContext& context, const CopyIntoStatement& statement) {
  return CopyInto(context, statement, TRY(ToRequest(context, statement, {})));
}

}  // namespace lakeload
