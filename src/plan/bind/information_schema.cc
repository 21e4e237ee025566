#include "plan/bind/information_schema.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "catalog/attributes.h"
#include "catalog/authority.h"
#include "delta/properties.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "plan/changes/table_keys.h"

namespace lakeload {
namespace {

using Rows = std::vector<Row>;

Value OrNull(const std::string& text) { return text.empty() ? Value() : Value(text); }

// The name's parts, and then these.
Row Named(const CatalogObject& object, const Row& rest) {
  Row row(object.name.begin(), object.name.end());
  row.append_range(rest);
  return row;
}

Status AddContainer(const PlanContext& /*context*/, const CatalogObject& object, Rows& rows) {
  rows.push_back(Named(object, {object.owner, OrNull(object.comment), object.created_millis * 1000}));
  return {};
}

Status AddStored(const PlanContext& /*context*/, const CatalogObject& object, Rows& rows) {
  const std::string_view stored = object.external ? "EXTERNAL" : "MANAGED";
  rows.push_back(Named(object, {object.view && !object.is_file_table() ? "VIEW" : stored, object.owner,
                                object.created_millis * 1000, OrNull(object.location)}));
  return {};
}

Status AddView(const PlanContext& /*context*/, const CatalogObject& object, Rows& rows) {
  if (object.view && !object.is_file_table()) rows.push_back(Named(object, {object.view->sql}));
  return {};
}

Result<Snapshot> Open(const PlanContext& context, const CatalogObject& table) {
  return context.LatestOf(TRY(context.resolver.ResolveTable({table.name}, Use::kDescribe)).location);
}

Status AddTags(const PlanContext& context, const CatalogObject& object, Rows& rows) {
  for (const auto& [key, value] :
       TRY(ReadAttributes(context.resolver.catalog(), {object.kind, object.name}, AttributeKind::kTag)))
    rows.push_back(Named(object, {key, value}));
  return {};
}

Status AddColumnTags(const PlanContext& context, const CatalogObject& object, Rows& rows) {
  if (object.view) return {};
  const Snapshot table = TRY(Open(context, object));
  for (const Field& column : table.schema()) {
    const AttributeOwner owner{object.kind, object.name, PhysicalName(column)};
    for (const auto& [key, value] : TRY(ReadAttributes(context.resolver.catalog(), owner, AttributeKind::kTag)))
      rows.push_back(Named(object, {column.name, key, value}));
  }
  return {};
}

Status AddConstraints(const PlanContext& context, const CatalogObject& object, Rows& rows) {
  if (object.view) return {};
  const Properties properties = TRY(Open(context, object)).metadata().configuration;
  for (const auto& [key, sql] : properties) {
    if (key.starts_with(kConstraintPrefix))
      rows.push_back(Named(object, {key.substr(kConstraintPrefix.size()), "CHECK", "YES"}));
  }
  for (const TableConstraint& key : TRY(KeysOfTable(properties)))
    rows.push_back(Named(object, {key.name.text, KindWords(key.kind), "NO"}));
  return {};
}

Status AddKeyColumns(const PlanContext& context, const CatalogObject& object, Rows& rows) {
  if (object.view) return {};
  const Snapshot table = TRY(Open(context, object));
  for (const TableConstraint& key : TRY(KeysOfTable(table.metadata().configuration))) {
    for (int position = 0; const Identifier& column : key.columns)
      rows.push_back(Named(object, {key.name.text, column.text, ++position}));
  }
  return {};
}

Status AddColumns(const PlanContext& context, const CatalogObject& object, Rows& rows) {
  if (object.view) return {};
  const Snapshot table = TRY(Open(context, object));
  int position = 0;
  for (const Field& column : table.schema()) {
    const std::string type = column.type.ToSql();
    rows.push_back(Named(
        object, {column.name, position++, column.nullable ? "YES" : "NO", type.substr(0, type.find_first_of("(<")),
                 column.type.ToSimpleString(), OrNull(CommentOf(column).value_or(""))}));
  }
  return {};
}

Status AddPrivileges(const PlanContext& context, const CatalogObject& object, Rows& rows) {
  for (const GrantRecord& grant : TRY(ShownGrants(context.resolver, object))) {
    rows.push_back(Named(object, {grant.principal, ReplaceAll(grant.privilege, " ", "_"),
                                  grant.kind == object.kind ? "NONE" : ToUpper(KindName(grant.kind))}));
  }
  return {};
}

Status AddLocation(const PlanContext& /*context*/, const CatalogObject& object, Rows& rows) {
  rows.push_back(Named(object, {object.location, OrNull(object.credential), object.owner, OrNull(object.comment)}));
  return {};
}

struct View {
  std::string_view name;
  ObjectKind kind;
  std::string_view columns;
  Status (*add)(const PlanContext&, const CatalogObject&, Rows&);
};

// clang-format off
constexpr auto kViews = std::to_array<View>({
    {"catalogs", ObjectKind::kCatalog, "catalog_name catalog_owner comment created", AddContainer},
    {"schemata", ObjectKind::kSchema, "catalog_name schema_name schema_owner comment created", AddContainer},
    {"tables", ObjectKind::kTable, "table_catalog table_schema table_name table_type table_owner created storage_path", AddStored},
    {"views", ObjectKind::kTable, "table_catalog table_schema table_name view_definition", AddView},
    {"columns", ObjectKind::kTable, "table_catalog table_schema table_name column_name ordinal_position is_nullable "
     "data_type full_data_type comment", AddColumns},
    {"volumes", ObjectKind::kVolume, "volume_catalog volume_schema volume_name volume_type volume_owner created "
     "storage_location", AddStored},
    {"catalog_privileges", ObjectKind::kCatalog, "catalog_name grantee privilege_type inherited_from", AddPrivileges},
    {"schema_privileges", ObjectKind::kSchema, "catalog_name schema_name grantee privilege_type inherited_from", AddPrivileges},
    {"table_privileges", ObjectKind::kTable, "table_catalog table_schema table_name grantee privilege_type inherited_from",
     AddPrivileges},
    {"volume_privileges", ObjectKind::kVolume, "volume_catalog volume_schema volume_name grantee privilege_type "
     "inherited_from", AddPrivileges},
    {"catalog_tags", ObjectKind::kCatalog, "catalog_name tag_name tag_value", AddTags},
    {"schema_tags", ObjectKind::kSchema, "catalog_name schema_name tag_name tag_value", AddTags},
    {"table_tags", ObjectKind::kTable, "catalog_name schema_name table_name tag_name tag_value", AddTags},
    {"column_tags", ObjectKind::kTable, "catalog_name schema_name table_name column_name tag_name tag_value", AddColumnTags},
    {"volume_tags", ObjectKind::kVolume, "catalog_name schema_name volume_name tag_name tag_value", AddTags},
    {"table_constraints", ObjectKind::kTable, "table_catalog table_schema table_name constraint_name constraint_type "
     "enforced", AddConstraints},
    {"key_column_usage", ObjectKind::kTable, "table_catalog table_schema table_name constraint_name column_name "
     "ordinal_position", AddKeyColumns},
    {"external_locations", ObjectKind::kLocation, "external_location_name url storage_credential_name "
     "external_location_owner comment", AddLocation},
    {"storage_credentials", ObjectKind::kCredential, "storage_credential_name storage_credential_owner comment created",
     AddContainer},
    {"connections", ObjectKind::kConnection, "connection_name connection_owner comment created", AddContainer},
    {"table_lineage", ObjectKind::kTable, "source_type source_name target_name last_time", nullptr},
});
// clang-format on

// `catalog` is empty for all.
Result<std::vector<CatalogObject>> Visible(const Resolver& resolver, ObjectKind kind, const std::string& catalog) {
  if (kind > ObjectKind::kVolume || kind == ObjectKind::kCatalog) {
    std::vector<CatalogObject> objects = TRY(resolver.List(kind, {}));
    std::erase_if(objects, [&](const CatalogObject& object) {
      return kind == ObjectKind::kCatalog && !catalog.empty() && object.name[0] != catalog;
    });
    return objects;
  }
  std::vector<CatalogObject> objects;
  for (const CatalogObject& parent :
       TRY(Visible(resolver, kind == ObjectKind::kSchema ? ObjectKind::kCatalog : ObjectKind::kSchema, catalog)))
    objects.append_range(TRY(resolver.List(kind, parent.name)));
  return objects;
}

Result<Rows> LineageRows(const Resolver& resolver) {
  Authority& authority = resolver.authority();
  const std::string& who = resolver.principal();
  Rows rows;
  for (const Feed& feed : TRY(authority.Lineage())) {
    const FullName target = NameOfKey(feed.target);
    if (!TRY(authority.Sees(who, ObjectKind::kTable, target))) continue;
    // Whoever reads a table finds its paths in its load history.
    const bool is_path = feed.source_type == "PATH";
    const FullName source = NameOfKey(feed.source);
    if (is_path ? TRY(authority.Has(who, ObjectKind::kTable, target, "SELECT"))
                : TRY(authority.Sees(who, KindNamed(ToLower(feed.source_type)), source)))
      rows.push_back(
          {feed.source_type, is_path ? feed.source : SpellName(source), SpellName(target), feed.last_micros});
  }
  return rows;
}

}  // namespace

Result<std::vector<GrantRecord>> ShownGrants(const Resolver& resolver, const CatalogObject& object) {
  Principals principals(resolver.catalog());
  std::vector<GrantRecord> grants = TRY(principals.GrantsOn(object.kind, object.name));
  const std::vector<std::string> relevant = PrivilegesOn(object.kind);
  for (FullName parent = object.name; parent.size() > 1;) {
    parent.pop_back();
    for (GrantRecord& grant :
         TRY(principals.GrantsOn(parent.size() == 1 ? ObjectKind::kCatalog : ObjectKind::kSchema, parent))) {
      if (std::ranges::contains(relevant, grant.privilege)) grants.push_back(std::move(grant));
    }
  }
  if (TRY(resolver.authority().Has(resolver.principal(), object.kind, object.name, "MANAGE"))) return grants;
  const std::set<std::string>& own = *TRY(resolver.authority().IdentitiesOf(resolver.principal()));
  std::erase_if(grants, [&](const GrantRecord& grant) { return !own.contains(grant.principal); });
  return grants;
}

Result<std::optional<BoundQuery>> BindInformationSchema(const PlanContext& context, const QualifiedName& name) {
  const std::vector<std::string>& parts = name.parts;
  if (parts.size() < 2 || parts.size() > 3 || !EqualsIgnoreCase(parts[parts.size() - 2], "information_schema"))
    return std::nullopt;
  const Resolver& resolver = context.resolver;
  const FullName full = TRY(resolver.Qualify(ObjectKind::kTable, name));
  // A schema of that name that a user has made comes first.
  if (TRY(resolver.catalog().Find(ObjectKind::kSchema, {full[0], full[1]}))) return std::nullopt;
  const auto* view = std::ranges::find(kViews, full[2], &View::name);
  if (view == kViews.end()) {
    std::vector<std::string> names;
    std::ranges::transform(kViews, std::back_inserter(names), [](const View& each) { return std::string(each.name); });
    return Fail(kTableNotFound, "information_schema has no {}. It has {}.", QuoteName(full[2]), Join(names, ", "));
  }
  Schema schema;
  for (const std::string_view column : Split(view->columns, ' ')) {
    const TypeKind other = column == "ordinal_position" ? TypeKind::kInt : TypeKind::kString;
    schema.push_back(
        {std::string(column), column == "created" || column == "last_time" ? TypeKind::kTimestamp : other});
  }
  Rows rows;
  if (view->add == nullptr) {
    rows = TRY(LineageRows(resolver));
  } else {
    for (const CatalogObject& object : TRY(Visible(resolver, view->kind, full[0] == "system" ? "" : full[0])))
      TRY(view->add(context, object, rows));
  }
  return ScanOf(context, SourceOfBatches(schema, {TRY(BatchFromRows(schema, rows))}), full);
}

}  // namespace lakeload
