#include <algorithm>

#include "base/text.h"
#include "commands/catalog/file_tables.h"
#include "commands/catalog/tags.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/open_table.h"
#include "delta/clustering.h"
#include "delta/properties.h"
#include "lakeload/quoting.h"
#include "plan/changes/table_keys.h"
#include "sql/secret_text.h"
#include "storage/glob.h"

namespace lakeload {
namespace {

constexpr TypeKind kString = TypeKind::kString;
constexpr auto kGlobalSchema = "global_temp";

// `sales*|orders`, in any letter case.
Result<std::vector<Glob>> CompileNamePattern(std::string_view pattern) {
  std::vector<Glob> alternatives;
  for (const std::string_view text : Split(pattern, '|'))
    alternatives.push_back(TRY(Glob::Compile(ToLower(Trim(text)))));
  return alternatives;
}

// As in Spark, the global ones are listed only IN global_temp, and then in that schema.
std::vector<CatalogObject> TemporaryViews(const Resolver& resolver, bool with_global) {
  std::vector<CatalogObject> views;
  for (const auto& [name, view] : resolver.temporary_views()) {
    const bool is_global = name.starts_with(kGlobalViewPrefix);
    if (is_global && !with_global) continue;
    views.push_back({ObjectKind::kTable, is_global ? FullName{"", kGlobalSchema, name.substr(kGlobalViewPrefix.size())}
                                                   : FullName{"", "", name}});
  }
  return views;
}

Result<std::vector<CatalogObject>> ListObjects(const Resolver& resolver, const ShowObjectsStatement& statement) {
  FullName parent = resolver.current_schema();
  parent.resize(NameLength(statement.kind) - 1);
  if (statement.parent) {
    parent = TRY(resolver.Qualify(parent.size() == 1 ? ObjectKind::kCatalog : ObjectKind::kSchema, *statement.parent));
  }
  const bool lists_tables = statement.kind == ObjectKind::kTable;
  if (lists_tables && parent[1] == kGlobalSchema && !TRY(resolver.catalog().Find(ObjectKind::kSchema, parent)))
    return TemporaryViews(resolver, /*with_global=*/true);
  std::vector<CatalogObject> objects = TRY(resolver.List(statement.kind, parent));
  if (statement.only_views)
    std::erase_if(objects, [](const CatalogObject& object) { return !object.view || object.is_file_table(); });
  if (lists_tables) objects.append_range(TemporaryViews(resolver, /*with_global=*/false));
  return objects;
}

Schema ListingColumns(ObjectKind kind, bool only_views) {
  if (only_views) return {{"namespace", kString}, {"viewName", kString}, {"isTemporary", TypeKind::kBoolean}};
  if (kind == ObjectKind::kCatalog) return {{"catalog", kString}};
  if (kind == ObjectKind::kSchema) return {{"databaseName", kString}};
  if (kind == ObjectKind::kVolume) return {{"database", kString}, {"volume_name", kString}};
  return {{"database", kString}, {"tableName", kString}, {"isTemporary", TypeKind::kBoolean}};
}

Row ListingRow(const CatalogObject& object) {
  if (object.kind == ObjectKind::kTable) return {object.name[1], object.name[2], object.name[0].empty()};
  if (object.kind == ObjectKind::kVolume) return {object.name[1], object.name[2]};
  return {object.name.back()};
}

// Nothing without any.
std::string PropertiesClause(std::string_view keyword, const Properties& properties) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : properties) {
    if (value != kRedacted) pairs.push_back(QuoteString(key) + " = " + QuoteString(value));
  }
  return pairs.empty() ? "" : Format("\n{} (\n  {})", keyword, Join(pairs, ",\n  "));
}

std::string ColumnList(const Schema& schema, const std::vector<std::string>& constraints = {}) {
  std::vector<std::string> items;
  std::ranges::transform(schema, std::back_inserter(items), ColumnDefinitionText);
  items.append_range(constraints);
  return items.empty() ? "" : Format(" (\n  {})", Join(items, ",\n  "));
}

Result<Properties> PropertiesOfView(const CommandContext& context, const OpenedView& view) {
  if (!view.object) return Properties();
  return ReadAttributes(context.resolver.catalog(), {ObjectKind::kTable, view.object->name}, AttributeKind::kProperty);
}

Result<std::string> FileTableText(const OpenedView& view, const std::string& last_clauses) {
  const FileTable table = TRY(FileTableOf(view.definition));
  Properties options = ToAttributes(table.options);
  const bool has_columns = options.erase("schema") > 0;
  return Format("CREATE TABLE {}{}\nUSING {}{}\nLOCATION {}{}", SpellName(view.definition.name),
                has_columns ? ColumnList(view.columns) : "", table.format, PropertiesClause("OPTIONS", options),
                QuoteString(table.path), last_clauses);
}

Result<std::string> ViewText(const CommandContext& context, const OpenedView& view) {
  const bool has_comment = view.object && !view.object->comment.empty();
  const std::string clauses = (has_comment ? "\nCOMMENT " + QuoteString(view.object->comment) : "") +
                              PropertiesClause("TBLPROPERTIES", TRY(PropertiesOfView(context, view)));
  if (view.object && view.object->is_file_table()) return FileTableText(view, clauses);
  std::vector<std::string> columns;
  for (const Field& column : view.columns) columns.push_back(QuoteName(column.name));
  return Format("CREATE {}VIEW {} ({}){}\nAS {}", view.object ? "" : "TEMPORARY ", SpellName(view.definition.name),
                Join(columns, ", "), clauses, view.definition.sql);
}

// Takes what it says out of the properties.
Result<std::string> LayoutClause(const Snapshot& table, Properties& properties) {
  std::vector<std::string> columns;
  std::ranges::transform(table.metadata().partition_columns, std::back_inserter(columns), QuoteName);
  if (!columns.empty()) return Format("\nPARTITIONED BY ({})", Join(columns, ", "));
  properties.erase(kClusteringProperty);
  properties.erase(std::string(kFeaturePrefix) + "clustering");
  std::ranges::transform(TRY(ClusteringOf(table)), std::back_inserter(columns), SpellName);
  if (!columns.empty()) return Format("\nCLUSTER BY ({})", Join(columns, ", "));
  return properties.erase(kAutoClusteringProperty) > 0 ? "\nCLUSTER BY AUTO" : "";
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const ShowObjectsStatement& statement) {
  const StringLiteral pattern = statement.pattern.value_or(StringLiteral{"*"});
  const std::vector<Glob> wanted = TRY(context.source.At(pattern.span, CompileNamePattern(pattern.text)));
  const SourceSpan span = statement.parent ? statement.parent->span : SourceSpan();
  CommandResult result{ListingColumns(statement.kind, statement.only_views)};
  for (const CatalogObject& object : TRY(context.source.At(span, ListObjects(context.resolver, statement)))) {
    if (object.name.back().starts_with(kHiddenTablePrefix) && !pattern.text.starts_with("__")) continue;
    if (std::ranges::any_of(wanted, [&](const Glob& glob) { return glob.Matches(object.name.back()); })) {
      result.rows.push_back(ListingRow(object));
    }
  }
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const ShowColumnsStatement& statement) {
  const std::optional<OpenedView> view = TRY(OpenView(context, statement.table));
  const Schema columns =
      view ? view->columns : Schema(TRY(OpenTable(context, statement.table, Use::kDescribe)).snapshot.schema());
  CommandResult result{{{"col_name", kString}}};
  for (const Field& column : columns) result.rows.push_back({column.name});
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const ShowPropertiesStatement& statement) {
  std::string shown;
  Properties properties;
  if (const std::optional<OpenedView> view = TRY(OpenView(context, statement.table))) {
    shown = SpellName(view->definition.name);
    properties = TRY(PropertiesOfView(context, *view));
  } else {
    const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kDescribe));
    shown = table.shown;
    properties = ShownProperties(table.snapshot);
  }
  CommandResult result{{{"key", kString}, {"value", kString}}};
  for (const auto& [key, value] : properties) {
    if (!statement.key || key == statement.key->text) result.rows.push_back({key, value});
  }
  if (statement.key && result.rows.empty()) {
    // Spark's answer, word for word, as scripts test for it.
    const std::string& key = statement.key->text;
    result.rows.push_back({key, Format("Table {} does not have property: {}", shown, key)});
  }
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const ShowCreateTableStatement& statement) {
  const Schema heading = {{"createtab_stmt", kString}};
  if (const std::optional<OpenedView> view = TRY(OpenView(context, statement.table)))
    return CommandResult{heading, {{TRY(ViewText(context, *view))}}};
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kDescribe));
  const Metadata& metadata = table.snapshot.metadata();
  const std::string location = table.object && table.object->external ? table.location : "";
  if (RefreshedKindOf(metadata)) {
    std::string text = TRY(DefinitionText(metadata, table.shown, location));
    const Definition definition = TRY(ReadDefinition(metadata, table.shown));
    for (const StoredFlow& stored : definition.flows)
      text += stored.flow.name.text.empty() ? "" : ";\n" + stored.flow.ToSql(table.shown);
    return CommandResult{heading, {{text}}};
  }
  Properties properties = ShownProperties(table.snapshot);
  std::string text =
      "CREATE TABLE " + table.shown + ColumnList(table.snapshot.schema(), TRY(KeyDefinitionTexts(properties)));
  std::erase_if(properties, [](const auto& property) { return property.first.starts_with(kKeyPrefix); });
  text += "\nUSING delta" + TRY(LayoutClause(table.snapshot, properties));
  if (metadata.description) text += "\nCOMMENT " + QuoteString(*metadata.description);
  if (!location.empty()) text += "\nLOCATION " + QuoteString(location);
  text += PropertiesClause("TBLPROPERTIES", properties);
  return CommandResult{heading, {{text}}};
}

}  // namespace lakeload
