#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "commands/catalog/file_tables.h"
#include "commands/catalog/tags.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/open_table.h"
#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/log/history.h"
#include "delta/schema/schema_json.h"
#include "plan/changes/table_keys.h"
#include "sql/schedule.h"
#include "sql/secret_text.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;

template <typename T>
Value OrNull(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}

Value ArrayOf(const std::vector<std::string>& texts) { return Value(Value::Items(texts.begin(), texts.end())); }

Value MapOf(const Properties& properties) {
  Value::Items items;
  for (const auto& [key, value] : properties) items.insert(items.end(), {key, value});
  return Value(std::move(items));
}

std::string_view Ownership(const CatalogObject& object) { return object.external ? "EXTERNAL" : "MANAGED"; }

Row ColumnRow(const Field& column) { return {column.name, DeclaredType(column), OrNull(CommentOf(column))}; }

void AppendObjectInformation(const std::optional<CatalogObject>& object, const TimeZone& zone, std::vector<Row>& rows,
                             std::optional<RefreshedKind> kind = {}) {
  const auto add = [&](std::string_view item, std::string_view text) { rows.push_back({item, text, ""}); };
  add("", "");
  add("# Detailed Table Information", "");
  if (kind && !object) add("Type", ReplaceAll(KindWords(kind), " ", "_"));
  if (!object) return;
  add("Catalog", object->name[0]);
  add("Database", object->name[1]);
  add("Table", object->name[2]);
  add("Created Time", ValueToText(object->created_millis * 1000, kTimestamp, zone));
  const std::string_view type = object->view && !object->is_file_table() ? "VIEW" : Ownership(*object);
  add("Type", ReplaceAll(kind ? KindWords(kind) : type, " ", "_"));
  if (!object->comment.empty()) add("Comment", object->comment);
}

// `[a=1,b=2]`.
std::string InBrackets(const Properties& properties) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : properties) pairs.push_back(key + "=" + value);
  return "[" + Join(pairs, ",") + "]";
}

Status AppendViewInformation(const OpenedView& view, const TimeZone& zone, std::vector<Row>& rows) {
  AppendObjectInformation(view.object, zone, rows);
  if (!view.object || !view.object->is_file_table()) {
    rows.push_back({"View Text", view.definition.sql, ""});
    return {};
  }
  const FileTable table = TRY(FileTableOf(view.definition));
  rows.push_back({"Location", table.path, ""});
  rows.push_back({"Provider", table.format, ""});
  rows.push_back({"Storage Properties", InBrackets(ToAttributes(table.options)), ""});
  return {};
}

// The partition columns or, without any, those of CLUSTER BY.
Status AppendLayout(const Snapshot& table, std::vector<Row>& rows) {
  std::vector<std::vector<std::string>> paths = TRY(ClusteringColumns(table));
  const bool is_clustered = !paths.empty();
  for (const std::string& name : table.metadata().partition_columns) paths.push_back({name});
  if (paths.empty()) return {};
  rows.push_back({is_clustered ? "# Clustering Information" : "# Partition Information", "", ""});
  rows.push_back({"# col_name", "data_type", "comment"});
  for (const std::vector<std::string>& path : paths) {
    Field field{.type = DataType::Struct(table.schema())};
    for (const std::string& name : path) {
      const Schema children = field.type.children();
      const std::optional<size_t> slot = FindField(children, name);
      field = slot ? children[*slot] : Field{name};
    }
    if (path.size() > 1) field.name = Join(path, ".");
    rows.push_back(ColumnRow(field));
  }
  return {};
}

Status AppendKeys(const Properties& properties, std::vector<Row>& rows) {
  const std::vector<TableConstraint> keys = TRY(KeysOfTable(properties));
  if (!keys.empty()) rows.insert(rows.end(), {{"", "", ""}, {"# Constraints", "", ""}});
  for (const TableConstraint& key : keys) rows.push_back({key.name.text, ConstraintText(key), ""});
  return {};
}

Status AppendTableInformation(const OpenedTable& table, const TimeZone& zone, std::vector<Row>& rows) {
  const auto add = [&](std::string_view item, std::string_view text) { rows.push_back({item, text, ""}); };
  const std::optional<RefreshedKind> kind = RefreshedKindOf(table.snapshot.metadata());
  AppendObjectInformation(table.object, zone, rows, kind);
  if (const std::optional<std::string>& comment = table.snapshot.metadata().description) add("Comment", *comment);
  add("Location", table.location);
  add("Provider", "delta");
  Properties properties = ShownProperties(table.snapshot);
  std::erase_if(properties, [](const auto& property) {
    return IsReservedProperty(property.first) || property.first.starts_with(kKeyPrefix);
  });
  add("Table Properties", InBrackets(properties));
  if (!kind) return {};
  const CreateRefreshedStatement definition = TRY(ReadDefinition(table.snapshot.metadata(), table.shown)).statement;
  add("View Text", definition.query_sql);
  add("", "");
  add("# Refresh Information", "");
  add("Refresh Schedule", definition.schedule ? definition.schedule->sql : "MANUAL");
  if (definition.schedule) {
    if (const std::optional<int64_t> due = TRY(NextDue(*definition.schedule, table.snapshot.modified_micros())))
      add("Next Due", ValueToText(*due, kTimestamp, zone));
  }
  for (const Expectation& expectation : definition.expectations)
    add("Expectation " + expectation.name.text, expectation.sql);
  return {};
}

// A catalog or a schema.
Result<CommandResult> DescribeContainer(Catalog& catalog, const CatalogObject& object) {
  const bool is_catalog = object.kind == ObjectKind::kCatalog;
  CommandResult result{is_catalog ? TextColumns({"info_name", "info_value"})
                                  : TextColumns({"database_description_item", "database_description_value"}),
                       {{"Catalog Name", object.name[0]}}};
  if (!is_catalog) result.rows.push_back({"Namespace Name", object.name[1]});
  result.rows.push_back({"Comment", object.comment});
  if (is_catalog) result.rows.push_back({"Catalog Type", "Regular"});
  if (!object.location.empty()) result.rows.push_back({is_catalog ? "Storage Root" : "Location", object.location});
  std::vector<std::string> pairs;
  for (const auto& [key, value] : TRY(ReadAttributes(catalog, {object.kind, object.name}, AttributeKind::kProperty)))
    pairs.push_back(Format("({},{})", key, value));
  if (!pairs.empty()) result.rows.push_back({"Properties", Format("({})", Join(pairs, ", "))});
  return result;
}

// Another engine, or an earlier Lakeload, may have committed a credential among a table's properties.
Properties RedactedParameters(Properties parameters) {
  const auto text = parameters.find("properties");
  if (text == parameters.end()) return parameters;
  nlohmann::json properties = nlohmann::json::parse(text->second, nullptr, /*allow_exceptions=*/false);
  if (!properties.is_object()) return parameters;
  for (const auto& [key, value] : properties.items()) {
    if (!value.is_string() || !IsSecretProperty(key, value.get_ref<const std::string&>())) continue;
    value = kRedacted;
    text->second = properties.dump();
  }
  return parameters;
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const DescribeObjectStatement& statement) {
  const CatalogObject object =
      TRY(context.source.At(statement.name.span, context.resolver.GetVisible(statement.kind, statement.name)));
  const FullName& name = object.name;
  if (object.kind != ObjectKind::kVolume) return DescribeContainer(context.resolver.catalog(), object);
  return CommandResult{
      TextColumns({"name", "catalog", "database", "owner", "storage_location", "volume_type", "comment"}),
      {{name[2], name[0], name[1], object.owner, object.location, Ownership(object), object.comment}}};
}

Result<CommandResult> Run(const CommandContext& context, const DescribeTableStatement& statement) {
  CommandResult result{TextColumns({"col_name", "data_type", "comment"})};
  if (const std::optional<OpenedView> view = TRY(OpenView(context, statement.table))) {
    for (const Field& column : view->columns) result.rows.push_back(ColumnRow(column));
    if (statement.extended) TRY(AppendViewInformation(*view, context.zone, result.rows));
    return result;
  }
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kDescribe));
  const Schema& schema = table.snapshot.schema();
  for (const Field& column : schema) result.rows.push_back(ColumnRow(column));
  TRY(AppendLayout(table.snapshot, result.rows));
  if (!statement.extended) return result;
  TRY(AppendTableInformation(table, context.zone, result.rows));
  TRY(AppendKeys(table.snapshot.metadata().configuration, result.rows));
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const DescribeDetailStatement& statement) {
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kRead));
  const Metadata& metadata = table.snapshot.metadata();
  const Protocol& protocol = table.snapshot.protocol();
  const std::vector<AddFile> files = TRY(table.snapshot.Files());

  CommandResult result{.rows = {Row()}};
  const auto add = [&](const char* name, DataType type, Value value) {
    result.schema.push_back({name, std::move(type)});
    result.rows[0].push_back(std::move(value));
  };
  add("format", kString, "delta");
  add("id", kString, metadata.id);
  add("name", kString, table.object ? table.shown : OrNull(metadata.name));
  add("description", kString, OrNull(metadata.description));
  add("location", kString, table.location);
  add("createdAt", kTimestamp, metadata.created_time ? Value(*metadata.created_time * 1000) : Value());
  add("lastModified", kTimestamp, table.snapshot.modified_micros());
  add("partitionColumns", DataType::Array(kString), ArrayOf(metadata.partition_columns));
  std::vector<std::string> clustering;
  for (const auto& path : TRY(ClusteringColumns(table.snapshot))) clustering.push_back(Join(path, "."));
  add("clusteringColumns", DataType::Array(kString), ArrayOf(clustering));
  add("numFiles", kLong, int64_t{std::ssize(files)});
  add("sizeInBytes", kLong, TotalBytes(files));
  add("properties", DataType::Map(kString, kString), MapOf(Redacted(metadata.configuration)));
  add("minReaderVersion", kInt, protocol.min_reader_version);
  add("minWriterVersion", kInt, protocol.min_writer_version);
  add("tableFeatures", DataType::Array(kString), ArrayOf(TableFeatures(protocol)));
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const DescribeHistoryStatement& statement) {
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kRead));
  const DataType map = DataType::Map(kString, kString);
  CommandResult result{
      {{"version", kLong},
       {"timestamp", kTimestamp},
       {"userId", kString},
       {"userName", kString},
       {"operation", kString},
       {"operationParameters", map},
       {"job", DataType::Struct(TextColumns({"jobId", "jobName", "jobRunId", "runId", "jobOwnerId", "triggerType"}))},
       {"notebook", DataType::Struct(TextColumns({"notebookId"}))},
       {"clusterId", kString},
       {"readVersion", kLong},
       {"isolationLevel", kString},
       {"isBlindAppend", kBoolean},
       {"operationMetrics", map},
       {"userMetadata", kString},
       {"engineInfo", kString}}};
  const int64_t limit = statement.limit.value_or(std::numeric_limits<int64_t>::max());
  for (const auto& [version, time, info] : TRY(ReadHistory(table.snapshot, limit))) {
    result.rows.push_back({version, time, OrNull(info.user_id), OrNull(info.user_name), info.operation,
                           MapOf(RedactedParameters(info.parameters)), Value(), Value(), Value(),
                           OrNull(info.read_version), OrNull(info.isolation_level), OrNull(info.is_blind_append),
                           MapOf(info.metrics), OrNull(info.user_metadata), OrNull(info.engine_info)});
  }
  return result;
}

Schema TextColumns(std::initializer_list<const char*> names) {
  Schema schema;
  for (const char* name : names) schema.push_back({name, kString});
  return schema;
}

}  // namespace lakeload
