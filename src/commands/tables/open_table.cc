#include "commands/tables/open_table.h"

#include <utility>

#include "base/text.h"
#include "delta/clustering.h"
#include "delta/log/time_travel.h"
#include "delta/properties.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "lakeload/quoting.h"
#include "sql/secret_text.h"

namespace lakeload {
namespace {

std::string FieldClauses(const Field& field) {
  const std::optional<std::string> comment = CommentOf(field);
  const std::optional<std::string> default_sql = DefaultTextOf(field);
  return (field.nullable ? "" : " NOT NULL") + GenerationClause(field) +
         (default_sql ? " DEFAULT " + *default_sql : "") + (comment ? " COMMENT " + QuoteString(*comment) : "");
}

// DataType::ToSql, with the NOT NULL and the comments of struct fields.
std::string TypeDefinition(const DataType& type) {
  if (!type.IsNested()) return type.ToSql();
  std::vector<std::string> children;
  for (const Field& child : type.children()) {
    const std::string inner = TypeDefinition(child.type);
    children.push_back(type.Is(TypeKind::kStruct) ? QuoteName(child.name) + ": " + inner + FieldClauses(child) : inner);
  }
  const std::string_view name = type.Is(TypeKind::kStruct) ? "STRUCT" : type.Is(TypeKind::kMap) ? "MAP" : "ARRAY";
  return Format("{}<{}>", name, Join(children, ", "));
}

}  // namespace

Result<OpenedTable> OpenTable(const CommandContext& context, const QualifiedName& name, Use use) {
  ResolvedTable table = TRY(context.ResolveTable(name, use));
  const Snapshot snapshot = TRY(context.source.At(name.span, Snapshot::Open(context.env, table.location)));
  return OpenedTable{std::move(table), snapshot.InSession(context.zone, context.monitor)};
}

Result<Snapshot> OpenAsOf(const CommandContext& context, const Relation::Table& table, const Snapshot& latest) {
  if (!table.version && !table.timestamp) return latest;
  const Expr& point = table.version ? *table.version : *table.timestamp;
  const Value value = TRY(Binder(context.planning, context.source)
                              .BindConstant(point, table.version ? TypeKind::kLong : TypeKind::kTimestamp));
  if (value.is_null())
    return context.source.FailAt(point.span, "INVALID_TIME_TRAVEL_SPEC", "AS OF needs a value that is not NULL.");
  const int64_t version =
      table.version ? value.integer() : TRY(context.source.At(point.span, VersionAtTime(latest, value.integer())));
  return context.source.At(point.span, OpenAtVersion(latest, version));
}

Result<std::optional<OpenedView>> OpenView(const CommandContext& context, const QualifiedName& name) {
  std::optional<ViewDefinition> found = TRY(context.source.At(name.span, context.resolver.FindView(name)));
  if (!found) return std::nullopt;
  OpenedView view{*std::move(found)};
  view.columns =
      TRY(Binder(context.planning, context.source).BindRelation({name.span, Relation::Table{name}})).ToSchema();
  if (view.definition.name.size() > 1) view.object = TRY(context.resolver.Get(ObjectKind::kTable, name));
  return view;
}

Properties Redacted(Properties properties) {
  for (auto& [key, value] : properties) {
    if (IsSecretProperty(key, value)) value = kRedacted;
  }
  return properties;
}

Properties ShownProperties(const Snapshot& table) {
  Properties properties = Redacted(table.metadata().configuration);
  const Protocol& protocol = table.protocol();
  properties["delta.minReaderVersion"] = std::to_string(protocol.min_reader_version);
  properties["delta.minWriterVersion"] = std::to_string(protocol.min_writer_version);
  for (const std::string& feature : protocol.writer_features.value_or(std::vector<std::string>())) {
    properties[std::string(kFeaturePrefix) + feature] = "supported";
  }
  if (const auto clustering = ClusteringOf(table); clustering && !clustering->empty())
    properties[kClusteringProperty] = ClusteringToJson(*clustering);
  return properties;
}

std::string DeclaredType(const Field& column) {
  const auto declared = column.metadata.find(std::string(kCharVarcharKey));
  return declared == column.metadata.end() ? column.type.ToSimpleString() : ReplaceAll(declared->second, "\"", "");
}

std::string GenerationClause(const Field& field) {
  if (const std::optional<std::string> sql = GenerationOf(field)) return Format(" GENERATED ALWAYS AS ({})", *sql);
  const std::optional<Identity> identity = IdentityOf(field);
  if (!identity) return "";
  return Format(" GENERATED {} AS IDENTITY (START WITH {} INCREMENT BY {})",
                identity->allows_explicit ? "BY DEFAULT" : "ALWAYS", identity->start, identity->step);
}

std::string ColumnDefinitionText(const Field& column) {
  const std::string type = column.type.IsNested() ? TypeDefinition(column.type) : ToUpper(DeclaredType(column));
  return Format("{} {}{}", QuoteName(column.name), type, FieldClauses(column));
}

}  // namespace lakeload
