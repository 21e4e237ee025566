#include "sources/files/planning/source_schema.h"

#include <algorithm>

#include "base/text.h"
#include "formats/source/source_reader.h"
#include "sql/parser.h"
#include "storage/path.h"
#include "types/merge.h"

namespace lakeload {
namespace {

// Up to the first of `stops` that stands outside backticks and brackets.
std::string_view TakeUntil(std::string_view& text, std::string_view stops) {
  int depth = 0;
  bool quoted = false;
  size_t end = 0;
  for (; end < text.size() && (quoted || depth > 0 || !stops.contains(text[end])); ++end) {
    const char c = text[end];
    quoted ^= c == '`';
    if (!quoted) depth += int{c == '<' || c == '('} - int{c == '>' || c == ')'};
  }
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return taken;
}

struct Hint {
  std::vector<std::string> path;
  DataType type;
};

Result<std::vector<Hint>> ParseHints(std::string_view text) {
  std::vector<Hint> hints;
  while (!Trim(text).empty()) {
    const std::string_view whole = Trim(TakeUntil(text, ","));
    std::string_view rest = whole;
    Hint& hint = hints.emplace_back();
    for (std::string_view path = TakeUntil(rest, " \t\r\n:"); !path.empty();) {
      const std::string_view name = TakeUntil(path, ".");
      hint.path.emplace_back(name.starts_with('`') ? ReplaceAll(name.substr(1, name.size() - 2), "``", "`") : name);
    }
    const Result<DataType> type = ParseDataType(rest);
    if (!type || hint.path.empty() || std::ssize(hint.path) > kMaxDataNesting) {
      return Fail("INVALID_OPTIONS.INVALID_VALUE",
                  "{} in schemaHints must be a column and a type, as in 'user.born DATE'.", Quoted(whole));
    }
    hint.type = *type;
  }
  return hints;
}

// Gives `type` the hinted type at `path`, and `declared` the same.
Status ApplyHint(std::span<const std::string> path, const DataType& hinted, DataType& type, DataType& declared) {
  if (path.empty()) {
    type = WithNewFields(hinted, type);
    declared = hinted;
    return {};
  }
  if (!type.IsNested()) type = path[0] == "element" ? DataType::Array({}) : DataType::Struct({});
  Schema children = type.children();
  const size_t slot = FindField(children, path[0]).value_or(children.size());
  if (slot == children.size() && !type.Is(TypeKind::kStruct)) {
    return Fail("INVALID_OPTIONS.INVALID_VALUE", "schemaHints names {} in {}, which has only {}.", QuoteName(path[0]),
                type.ToSql(), Join(FieldNames(children), " and "));
  }
  if (slot == children.size()) children.push_back({path[0]});
  Schema given = declared.children();
  for (const Field& child : children) {
    if (!FindField(given, child.name)) given.push_back({child.name});
  }
  TRY(ApplyHint(path.subspan(1), hinted, children[slot].type, given[FindField(given, path[0]).value_or(0)].type));
  declared = type.WithChildren(std::move(given));
  type = type.WithChildren(std::move(children));
  return {};
}

ReadColumn& FindOrAdd(std::vector<ReadColumn>& columns, const std::string& name, const DataType& type) {
  const auto found =
      std::ranges::find_if(columns, [&](const ReadColumn& column) { return EqualsIgnoreCase(column.name, name); });
  return found != columns.end() ? *found : columns.emplace_back(name, type);
}

Status ApplyHints(std::string_view text, std::vector<ReadColumn>& columns) {
  for (const Hint& hint : TRY(ParseHints(text))) {
    ReadColumn& column = FindOrAdd(columns, hint.path[0], {});
    if (hint.path.size() == 1) {
      column = {column.name, hint.type, column.origin};
    } else {
      if (column.conversion == Conversion::kExact) column.declared = column.type;
      column.conversion = Conversion::kInferred;
      column.remarks = {};
      TRY(ApplyHint(std::span(hint.path).subspan(1), hint.type, column.type, column.declared));
    }
  }
  return {};
}

Status MakeSpecial(std::vector<ReadColumn>& columns, const std::string& name, ColumnOrigin origin) {
  ReadColumn& column = FindOrAdd(columns, name, TypeKind::kString);
  if (column.conversion == Conversion::kExact && !column.type.Is(TypeKind::kString)) {
    return Fail("INVALID_CORRUPT_RECORD_TYPE", "The column {} must be a STRING, not {}.", QuoteName(name),
                column.type.ToSql());
  }
  column = {column.name, TypeKind::kString, origin};
  return {};
}

void AddKnownNames(std::span<const std::string> names, HeaderHints& hints) {
  for (const std::string& name : names) hints.names.push_back(ToLower(name));
  std::ranges::sort(hints.names);
  hints.names.erase(std::ranges::unique(hints.names).begin(), hints.names.end());
}

// With singleVariantColumn, there is nothing to infer.
Status GiveVariantColumn(ReadOptions& options) {
  SchemaOptions& schema = options.schema;
  if (!schema.single_variant) return {};
  if (!schema.given) schema.given = "`" + ReplaceAll(*schema.single_variant, "`", "``") + "` VARIANT";
  const Schema given = TRY(ParseDdlSchema(*schema.given));
  const std::optional<size_t> column = FindField(given, *schema.single_variant);
  if (column && given[*column].type.Is(TypeKind::kVariant)) return {};
  return Fail("INVALID_SINGLE_VARIANT_COLUMN", "The schema must have singleVariantColumn, {}, as a VARIANT.",
              QuoteName(*schema.single_variant));
}

Status AddSpecialColumns(const ReadRequest& request, SourceSchema& schema) {
  const FaultOptions& faults = request.options.faults;
  const std::string corrupt = faults.corrupt_column.value_or("_corrupt_record");
  const std::optional<size_t> slot = FindField(SchemaOf(schema.columns), corrupt);
  // Files that were exported from such a table have the column themselves.
  const bool is_expected = slot ? schema.columns[*slot].conversion == Conversion::kExact
                                : std::ranges::contains(request.hints.names, ToLower(corrupt)) ||
                                      faults.corrupt_column ||
                                      (schema.has_broken_record && faults.mode == ParserMode::kPermissive);
  if (is_expected) TRY(MakeSpecial(schema.columns, corrupt, ColumnOrigin::kCorruptRecord));
  if (faults.rescued_column) TRY(MakeSpecial(schema.columns, *faults.rescued_column, ColumnOrigin::kRescued));
  return {};
}

}  // namespace

Result<ReadOptions> BindReadOptions(const PlanContext& context, const SqlSource& source, SourceSpan span,
                                    ReadOptions defaults, std::span<const SqlOption> options) {
  ReadOptions bound = std::move(defaults);
  bound.text.zone = context.session.zone;
  bound.infer_types |= bound.format != FileFormat::kCsv;
  for (const SqlOption& option : options) {
    TRY(source.At(option.key.span, SetReadOption(bound, option.key.text, option.value.text, context.monitor)));
    if (EqualsIgnoreCase(option.key.text, "schemaHints"))
      TRY(source.At(option.value.span, ParseHints(option.value.text)));
    if (!EqualsIgnoreCase(option.key.text, "badRecordsPath")) continue;
    const std::string now = TRY(DatetimePattern::Compile("yyyyMMdd'T'HHmmss")).Print(context.session.now_micros, {});
    bound.faults.bad_records_path = JoinPath(
        TRY(source.At(option.value.span, context.resolver.ResolvePath(option.value.text, Use::kWrite))).path, now);
  }
  TRY(source.At(span, GiveVariantColumn(bound)));
  if (bound.schema.rescues == true && !bound.faults.rescued_column) bound.faults.rescued_column = kRescuedData;
  TRY(source.At(span, CheckReadOptions(bound)));
  return bound;
}

std::vector<std::string> ExcludedFolders(const PlanContext& context, const ReadOptions& options) {
  std::vector<std::string> folders = {context.resolver.catalog().warehouse()};
  if (options.faults.bad_records_path) folders.emplace_back(ParentPath(*options.faults.bad_records_path));
  return folders;
}

Result<ReadRequest> SurveyRequest(const ReadOptions& options, const TimeZone& zone, std::vector<std::string> names) {
  ReadRequest request{.options = options, .zone = zone};
  CsvOptions& csv = request.options.csv;
  const bool has_names = options.schema.given && !options.schema.single_variant;
  csv.assumes_header &= !csv.header && !has_names;
  if (csv.assumes_header) csv.header = true;
  if (has_names) {
    for (const Field& field : TRY(ParseDdlSchema(*options.schema.given))) {
      names.push_back(field.name);
      const bool is_special = field.name == options.faults.rescued_column ||
                              field.name == options.faults.corrupt_column.value_or("_corrupt_record");
      if (!is_special) request.hints.headerless_names.push_back(field.name);
    }
  }
  for (const Hint& hint : TRY(ParseHints(options.schema.hints.value_or(""))))
    NoteMaps(hint.type, hint.path, request.hints);
  AddKnownNames(names, request.hints);
  return request;
}

Result<std::vector<std::string>> CheckInferredColumns(std::span<const ReadColumn> columns) {
  std::vector<std::string> notices;
  for (const ReadColumn& column : columns) {
    if (column.remarks.doubt) return Failure(*column.remarks.doubt);
    if (!column.remarks.notice.empty()) notices.push_back(column.remarks.notice);
  }
  return notices;
}

void ExpectColumns(std::vector<std::string> columns, HeaderHints& hints) {
  AddKnownNames(columns, hints);
  hints.columns = std::move(columns);
}

void NoteMaps(const DataType& type, std::vector<std::string> path, HeaderHints& hints) {
  if (type.Is(TypeKind::kMap) || type.Is(TypeKind::kVariant))
    return hints.maps.push_back({std::move(path), type.kind()});
  path.emplace_back();
  for (const Field& child : type.children()) {
    path.back() = child.name;
    NoteMaps(child.type, path, hints);
  }
}

Status AddHintedAndSpecialColumns(const ReadRequest& request, SourceSchema& schema) {
  const SchemaOptions& options = request.options.schema;
  if (options.hints && !options.given) TRY(ApplyHints(*options.hints, schema.columns));
  return AddSpecialColumns(request, schema);
}

Result<SourceSchema> FindSourceSchema(Env env, std::span<const SourceFile* const> files, const ReadRequest& request,
                                      SurveyDepth depth, const Monitor& monitor) {
  const SchemaOptions& options = request.options.schema;
  SourceSchema schema{.depth = SurveyDepth::kWhole};
  if (options.given) {
    for (const Field& field : TRY(ParseDdlSchema(*options.given))) schema.columns.push_back({field.name, field.type});
  } else {
    schema = TRY(SurveyFiles(env, files, request, depth, monitor));
  }
  if (schema.columns.empty() && !schema.has_broken_record) return schema;
  TRY(AddFolderColumns(files, request.options, schema.columns));
  TRY(AddHintedAndSpecialColumns(request, schema));
  return schema;
}

ReadColumn MetadataColumn(const Field* field) {
  return {field != nullptr ? field->name : "", field != nullptr ? field->type : MetadataType(),
          ColumnOrigin::kMetadata};
}

ReadRequest Narrowed(const ReadRequest& request, std::span<const size_t> columns) {
  ReadRequest narrowed = request;
  narrowed.columns.clear();
  const FaultOptions& faults = request.options.faults;
  bool needs_all = faults.mode != ParserMode::kUnstated || faults.bad_records_path;
  std::vector<bool> is_picked(request.columns.size());
  for (const size_t column : columns) {
    is_picked[column] = true;
    needs_all |= narrowed.columns.emplace_back(request.columns[column]).origin >= ColumnOrigin::kRescued;
  }
  for (size_t i = 0; i < is_picked.size(); ++i) {
    const ReadColumn& column = request.columns[i];
    if (is_picked[i] || column.origin == ColumnOrigin::kMetadata) continue;
    if (needs_all || !column.IsInFile()) {
      narrowed.columns.push_back(column);
    } else if (narrowed.unwanted) {
      narrowed.unwanted->push_back(column.name);
    }
  }
  return narrowed;
}

}  // namespace lakeload
