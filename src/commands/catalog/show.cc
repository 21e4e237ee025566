#include <algorithm>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/open_table.h"
#include "lakeload/quoting.h"
#include "sql/secret_text.h"
#include "storage/glob.h"

namespace lakeload {
namespace {

constexpr TypeKind kString = TypeKind::kString;

// `sales*|orders`, in any letter case.
Result<std::vector<Glob>> CompileNamePattern(std::string_view pattern) {
  std::vector<Glob> alternatives;
  for (const std::string_view text : Split(pattern, '|'))
    alternatives.push_back(TRY(Glob::Compile(ToLower(Trim(text)))));
  return alternatives;
}

Result<std::vector<CatalogObject>> ListObjects(const Resolver& resolver, const ShowObjectsStatement& statement) {
  FullName parent = resolver.current_schema();
  parent.resize(NameLength(statement.kind) - 1);
  if (statement.parent) {
    parent = TRY(resolver.Qualify(parent.size() == 1 ? ObjectKind::kCatalog : ObjectKind::kSchema, *statement.parent));
  }
  std::vector<CatalogObject> objects = TRY(resolver.List(statement.kind, parent));
  if (statement.only_views) std::erase_if(objects, [](const CatalogObject& object) { return !object.view; });
  for (const auto& [name, view] : resolver.temporary_views()) {
    if (statement.kind == ObjectKind::kTable) objects.push_back({ObjectKind::kTable, {"", "", name}});
  }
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
  if (object.kind == ObjectKind::kTable) return {object.name[1], object.name[2], object.name[1].empty()};
  if (object.kind == ObjectKind::kVolume) return {object.name[1], object.name[2]};
  return {object.name.back()};
}

std::string ViewText(const OpenedView& view) {
  std::vector<std::string> columns;
  for (const Field& column : view.columns) columns.push_back(QuoteName(column.name));
  const bool has_comment = view.object && !view.object->comment.empty();
  return Format("CREATE {}VIEW {} ({}){}\nAS {}", view.object ? "" : "TEMPORARY ", SpellName(view.definition.name),
                Join(columns, ", "), has_comment ? "\nCOMMENT " + QuoteString(view.object->comment) : "",
                view.definition.sql);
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
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kDescribe));
  CommandResult result{{{"key", kString}, {"value", kString}}};
  for (const auto& [key, value] : ShownProperties(table.snapshot)) {
    if (!statement.key || key == statement.key->text) result.rows.push_back({key, value});
  }
  if (statement.key && result.rows.empty()) {
    // Spark's answer, word for word, as scripts test for it.
    const std::string& key = statement.key->text;
    result.rows.push_back({key, Format("Table {} does not have property: {}", table.shown, key)});
  }
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const ShowCreateTableStatement& statement) {
  const Schema heading = {{"createtab_stmt", kString}};
  if (const std::optional<OpenedView> view = TRY(OpenView(context, statement.table)))
    return CommandResult{heading, {{ViewText(*view)}}};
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
  std::vector<std::string> columns;
  for (const Field& column : table.snapshot.schema()) columns.push_back(ColumnDefinitionText(column));
  std::vector<std::string> partitions;
  std::ranges::transform(metadata.partition_columns, std::back_inserter(partitions), QuoteName);
  std::vector<std::string> properties;
  for (const auto& [key, value] : ShownProperties(table.snapshot)) {
    if (value != kRedacted) properties.push_back(QuoteString(key) + " = " + QuoteString(value));
  }

  std::string text = "CREATE TABLE " + table.shown;
  if (!columns.empty()) text += Format(" (\n  {})", Join(columns, ",\n  "));
  text += "\nUSING delta";
  if (!partitions.empty()) text += Format("\nPARTITIONED BY ({})", Join(partitions, ", "));
  if (metadata.description) text += "\nCOMMENT " + QuoteString(*metadata.description);
  if (!location.empty()) text += "\nLOCATION " + QuoteString(location);
  text += Format("\nTBLPROPERTIES (\n  {})", Join(properties, ",\n  "));
  return CommandResult{heading, {{text}}};
}

}  // namespace lakeload
