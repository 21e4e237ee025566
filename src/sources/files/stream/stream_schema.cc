#include "sources/files/stream/stream_schema.h"

#include <algorithm>

#include "base/text.h"
#include "formats/container/format_detection.h"
#include "sources/files/planning/source_schema.h"
#include "sql/parser.h"
#include "types/merge.h"

namespace lakeload {
namespace {

// A field that has only been null waits for its type, but an element cannot, as its array goes into the table.
DataType WithTypedElements(const DataType& type) {
  if (!type.IsNested()) return type;
  Schema children = type.children();
  for (Field& child : children) {
    const bool is_empty_element = !type.Is(TypeKind::kStruct) && WithoutVoid(child.type).Is(TypeKind::kNull);
    child.type = is_empty_element ? TypeKind::kString : WithTypedElements(child.type);
  }
  return type.WithChildren(std::move(children));
}

// `known` with the fields of `shown`, and with their types where it has none. Adds the paths of the changes.
DataType Grown(const DataType& known, const DataType& shown, bool widens, const std::string& path,
               std::vector<std::string>& changes) {
  if (!known.IsNested() || known.kind() != shown.kind()) {
    DataType grown = known.Is(TypeKind::kNull) ? WithTypedElements(shown) : known;
    if (widens) grown = Widened(grown, shown);
    if (grown != known) changes.push_back(Format("{} {}", path, grown.ToSql()));
    return grown;
  }
  Schema children = known.children();
  for (const Field& field : shown.children()) {
    const size_t slot = FindField(children, field.name).value_or(children.size());
    if (slot == children.size() && WithoutVoid(field.type).Is(TypeKind::kNull)) continue;
    if (slot == children.size()) children.push_back({field.name});
    children[slot].type = Grown(children[slot].type, field.type, widens,
                                (path.empty() ? "" : path + ".") + QuoteName(field.name), changes);
  }
  return known.WithChildren(std::move(children));
}

}  // namespace

Status StreamSchema::Refresh() {
  if (location_) stored_ = TRY(ReadLatestSchema(env_.storage, *location_));
  return {};
}

Result<StreamSchema::Draft> StreamSchema::Survey(std::span<const SourceFile* const> files, const ReadRequest& request,
                                                 SurveyDepth depth) {
  const ReadOptions& options = request.options;
  std::vector<ReadColumn> columns;
  if (options.schema.given) {
    for (const Field& field : TRY(ParseDdlSchema(*options.schema.given))) columns.push_back({field.name, field.type});
  } else {
    SourceSchema shown = TRY(SurveyFiles(env_, files, request, depth, monitor_));
    aliases_ = std::move(shown.aliases);
    columns = std::move(shown.columns);
    TRY(KeepRemarks(columns, request, depth));
  }
  Draft draft{.assumes_types = std::ranges::any_of(
                  columns, [](const ReadColumn& column) { return VoidAsString(column.type) != column.type; })};
  if (columns.empty()) return draft;
  TRY(AddFolderColumns(files, options, columns));
  for (const ReadColumn& column : columns) {
    const bool is_folder = column.origin == ColumnOrigin::kFolder;
    const bool awaits_types = MayGainColumns() && options.format == FileFormat::kJson;
    DataType type = awaits_types ? WithTypedElements(column.type) : VoidAsString(column.type);
    if (is_folder && !options.infer_types) type = TypeKind::kString;
    (is_folder ? draft.schema.folders : draft.schema.content).push_back({column.name, type});
  }
  return draft;
}

// A type that is in doubt must not be stored.
Status StreamSchema::KeepRemarks(std::vector<ReadColumn> added, const ReadRequest& request, SurveyDepth depth) {
  SourceSchema hinted{std::move(added)};
  TRY(AddHintedAndSpecialColumns(request, hinted));
  const Result<std::vector<std::string>> checked = CheckInferredColumns(hinted.columns);
  if (!checked)
    return depth == SurveyDepth::kSample ? Fail(kSchemaDrift, "{}", checked.error().message) : Failure(checked.error());
  for (ReadColumn& column : hinted.columns) remarks_[column.name] = std::move(column.remarks);
  return {};
}

Status StreamSchema::Infer(std::span<const SourceFile* const> files, const ReadRequest& request) {
  // Files that show nothing, as they are still being written, must not keep the older ones out.
  while (!files.empty() && !stored_) {
    size_t count = 0;
    for (int64_t bytes = 0; count < std::min(files.size(), kSchemaSampleFiles) && bytes < kSchemaSampleBytes;)
      bytes += files[files.size() - ++count]->size;
    draft_ = TRY(Survey(files.last(count), request, SurveyDepth::kWhole)).schema;
    files = files.first(files.size() - count);
    TRY(Confirm());
  }
  return {};
}

Result<bool> StreamSchema::Confirm() {
  std::optional<StoredSchema> draft = std::exchange(draft_, std::nullopt);
  if (!draft || (draft->content.empty() && draft->folders.empty())) return true;
  if (location_ && !TRY(StoreSchema(env_.storage, *location_, *draft))) {
    TRY(Refresh());
    return false;
  }
  stored_ = std::move(draft);
  return true;
}

Status StreamSchema::Evolve(std::span<const SourceFile* const> files, const ReadRequest& request) {
  ReadRequest unguided = request;
  unguided.options.schema.given.reset();
  StoredSchema next = stored_.value_or(StoredSchema());
  ExpectColumns(FieldNames(next.content), unguided.hints);
  SourceSchema surveyed = TRY(SurveyFiles(env_, files, unguided, SurveyDepth::kWhole, monitor_));
  aliases_ = std::move(surveyed.aliases);
  const SourceSchema source = TRY(ColumnsOf(next, request));
  const DataType before = DataType::Struct(SchemaOf(source.columns));
  const auto is_known = [&](const ReadColumn& column) { return FindField(before.children(), column.name).has_value(); };
  // Numbers with two readings say nothing of a known column's type.
  std::erase_if(surveyed.columns, [&](const ReadColumn& column) { return column.remarks.doubt && is_known(column); });
  Schema shown = SchemaOf(surveyed.columns);
  std::erase_if(surveyed.columns, is_known);
  TRY(KeepRemarks(std::move(surveyed.columns), request, SurveyDepth::kWhole));
  // Neither a folder's column nor a hinted one ever changes.
  std::erase_if(shown, [&](const Field& field) {
    const std::optional<size_t> slot = FindField(before.children(), field.name);
    if (!slot) return false;
    const ReadColumn& column = source.columns[*slot];
    return column.origin != ColumnOrigin::kContent ||
           (column.conversion == Conversion::kExact && !request.options.schema.given);
  });
  const bool widens = options_.evolution == EvolutionMode::kWidenTypes;
  std::vector<std::string> changes;
  const DataType after = Grown(before, DataType::Struct(shown), widens, "", changes);
  if (changes.empty()) return {};
  const std::string found = Join(changes, ", ");
  const std::string place =
      files.size() == 1 ? files[0]->shown : Format("the {} files from {} on", files.size(), files[0]->shown);
  if (!MayGainColumns()) {
    return Fail("UNKNOWN_FIELD_EXCEPTION.NEW_FIELDS_IN_FILE",
                "The stream's schema lacks {}, of {}, and its schemaEvolutionMode is failOnNewColumns. A restart does "
                "not help: add them to the schema or to schemaHints, or remove the file.",
                found, place);
  }
  for (size_t i = 0; i < after.children().size(); ++i) {
    const Field& field = after.children()[i];
    if (i < before.children().size() && field.type == before.children()[i].type) continue;
    const size_t slot = FindField(next.content, field.name).value_or(next.content.size());
    if (slot == next.content.size()) next.content.push_back({field.name});
    next.content[slot].type = field.type;
  }
  ++next.version;
  draft_ = std::move(next);
  if (!TRY(Confirm())) return Evolve(files, request);
  if (options_.stops_on_schema_change) {
    return Fail("UNKNOWN_FIELD_EXCEPTION.NEW_FIELDS_IN_FILE",
                "The stream's schema has gained {}, of {}. It is stored, and a restart goes on with it.", found, place);
  }
  monitor_.Notice(Format("The stream's schema has gained {}, of {}.", found, place));
  return {};
}

Result<SourceSchema> StreamSchema::ColumnsOf(const StoredSchema& schema, const ReadRequest& request) const {
  SourceSchema source;
  if (const std::optional<std::string>& given = request.options.schema.given) {
    for (const Field& field : TRY(ParseDdlSchema(*given))) source.columns.push_back({field.name, field.type});
  } else {
    for (const Field& field : schema.content)
      source.columns.push_back({field.name, field.type, ColumnOrigin::kContent, Conversion::kInferred});
  }
  for (const Field& field : schema.folders) {
    const size_t slot = FindField(SchemaOf(source.columns), field.name).value_or(source.columns.size());
    if (slot == source.columns.size()) source.columns.push_back({field.name, field.type, {}, Conversion::kInferred});
    source.columns[slot].origin = ColumnOrigin::kFolder;
  }
  if (!source.columns.empty()) TRY(AddHintedAndSpecialColumns(request, source));
  return source;
}

Result<SourceSchema> StreamSchema::ForBatch(std::span<const SourceFile* const> files, const ReadRequest& request,
                                            SurveyDepth depth) {
  const bool watches_columns = MayGainColumns() || options_.evolution == EvolutionMode::kFailOnNewColumns;
  draft_.reset();
  if (stored_ && watches_columns && depth == SurveyDepth::kWhole) TRY(Evolve(files, request));
  const Draft draft = stored_ ? Draft() : TRY(Survey(files, request, depth));
  if (!stored_) draft_ = draft.schema;
  const StoredSchema& schema = stored_ ? *stored_ : draft.schema;
  SourceSchema source = TRY(ColumnsOf(schema, request));
  source.depth = depth;
  source.aliases = aliases_;
  for (ReadColumn& column : source.columns) {
    if (const auto found = remarks_.find(column.name); found != remarks_.end()) column.remarks = found->second;
  }
  if (depth == SurveyDepth::kWhole) return source;
  const bool is_draft = !stored_ && !request.options.schema.given;
  const DataType all = DataType::Struct(schema.content);
  source.may_gain_columns = is_draft || watches_columns;
  source.may_change_types = is_draft || options_.evolution == EvolutionMode::kWidenTypes || VoidAsString(all) != all;
  if (is_draft && draft.assumes_types && request.options.infer_types && !HasOwnTypes(request.options.format))
    return Fail(kSchemaDrift, "The sample shows no value of a column.");
  return source;
}

Result<BoundQuery> DescribeFileStream(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  const FileStreamCall call = TRY(BindFileStream(context, source, relation));
  const SourceSpan span = call.read.path.span;
  StreamSchema schema(context.env, context.monitor, call.stream, call.stream.schema_location);
  TRY(schema.Refresh());
  std::vector<SqlOption> options = call.read.options;
  std::optional<FileFormat> format = TRY(TakeFormat(source, options));
  const ReadOptions listing =
      TRY(BindStreamReadOptions(context, source, call, format.value_or(FileFormat::kBinaryFile)));
  std::vector<SourceFile> files;
  if (!schema.is_known() || !format) {
    const ResolvedPath root = TRY(source.At(span, context.resolver.ResolvePath(call.read.path.text)));
    const SourceSelection selection{
        .root = root.path, .shown_root = root.shown, .excluded = ExcludedFolders(context, listing)};
    Result<std::vector<SourceFile>> found = Discover(context.env.storage, selection, listing, context.monitor);
    if (found || found.error().kind != ErrorKind::kPathNotFound || !listing.schema.given)
      files = TRY(source.At(span, std::move(found)));
    std::ranges::stable_sort(files, {}, &SourceFile::modified_micros);
  }
  if (!format) format = TRY(source.At(span, DetectFormat(context.env, files, listing))).value_or(FileFormat::kCsv);
  const ReadRequest request =
      TRY(SurveyRequest(TRY(BindStreamReadOptions(context, source, call, *format)), context.session.zone, {}));
  TRY(schema.Infer(AddressesOf(files), request));
  Schema columns = schema.is_known() || request.options.schema.given
                       ? SchemaOf(TRY(schema.ForBatch({}, request, SurveyDepth::kSample)).columns)
                       : Schema();
  if (columns.empty()) {
    return source.FailAt(span, "CF_EMPTY_DIR_FOR_SCHEMA_INFERENCE",
                         "The stream has no columns until its first file arrives. Give it a schema, or wait.");
  }
  for (Field& column : columns) column.type = VoidAsString(column.type);
  columns.push_back({"_metadata", MetadataColumn().type});
  BoundQuery scan = ScanOf(context, SourceOfBatches(std::move(columns), {}));
  scan.columns.back().hidden = true;
  return scan;
}

}  // namespace lakeload
