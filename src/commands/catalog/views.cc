#include <set>
#include <utility>

#include "base/text.h"
#include "commands/catalog/file_tables.h"
#include "commands/catalog/tags.h"
#include "commands/commands.h"
#include "commands/flows/stored_query.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

Result<BoundQuery> BindInside(const CommandContext& context, const ViewDefinition& view, const Query& query) {
  const Resolver resolver = context.resolver.InsideView(view);
  return Binder(context.planning.With(resolver), context.source).BindQuery(query);
}

// Checks the query, and gives the view the text that is to be stored.
Status PrepareQuery(const CommandContext& context, const CreateViewStatement& statement, ViewDefinition& view) {
  const SourceSpan span = statement.query->span;
  if (!ParseQuery(SqlSource(view.sql))) {
    return context.source.FailAt(span, "UNSUPPORTED_FEATURE.PARAMETER_MARKER_IN_UNEXPECTED_STATEMENT",
                                 "A view keeps the text of its query, which therefore cannot hold parameters.");
  }
  if (!statement.temporary) view.sql = TRY(ToStoredQuery(context.planning, view.sql));
  Result<BoundQuery> query = BindInside(context, view, *statement.query);
  if (FailedWith(query, ErrorKind::kTableNotFound) &&
      Binder(context.planning, context.source).BindQuery(*statement.query)) {
    return context.source.FailAt(span, "INVALID_TEMP_OBJ_REFERENCE",
                                 "This reads a temporary view, so it must be temporary too.");
  }
  const Schema schema = TRY(std::move(query)).ToSchema();
  if (!view.columns.empty() && view.columns.size() != schema.size()) {
    return context.source.FailAt(statement.columns[0].span, "CREATE_VIEW_COLUMN_ARITY_MISMATCH",
                                 "There are {} names for {} columns.", view.columns.size(), schema.size());
  }
  std::set<std::string> names;
  for (const Field& column : schema) {
    if (view.columns.empty() && !names.insert(ToLower(column.name)).second) {
      return context.source.FailAt(span, "COLUMN_ALREADY_EXISTS", "The query has two columns {}. Rename one with AS.",
                                   QuoteName(column.name));
    }
  }
  return {};
}

Failure NameTaken(const ViewDefinition& view) {
  return Fail(view.name.size() == 1 ? "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS" : "TABLE_OR_VIEW_ALREADY_EXISTS",
              "{} already exists. OR REPLACE replaces only one of the same kind.", SpellName(view.name));
}

// In the place of any that it has.
Status SetProperties(Catalog& catalog, const ViewDefinition& view, const CreateViewStatement& statement) {
  const AttributeOwner owner{ObjectKind::kTable, view.name};
  std::vector<std::string> held;
  for (const auto& [key, value] : TRY(ReadAttributes(catalog, owner, AttributeKind::kProperty))) held.push_back(key);
  return ChangeAttributes(catalog, owner, AttributeKind::kProperty, ToAttributes(statement.properties), held);
}

Status Store(const Resolver& resolver, const CreateViewStatement& statement, const ViewDefinition& view) {
  const bool replaces = statement.or_replace || statement.alters;
  if (view.name.size() == 1) {
    if (replaces || !resolver.temporary_views().contains(view.name[0])) {
      resolver.temporary_views()[view.name[0]] = view;
      return {};
    }
    return statement.if_not_exists ? Status() : NameTaken(view);
  }
  Catalog& catalog = resolver.catalog();
  CatalogObject object{.kind = ObjectKind::kTable,
                       .name = view.name,
                       .external = statement.is_file_table,
                       .comment = statement.comment,
                       .view = view,
                       .owner = resolver.principal()};
  if (!statement.alters) TRY(resolver.RequireToCreate(view.name, "CREATE TABLE"));
  if (!statement.alters && TRY(catalog.Create(object))) return SetProperties(catalog, view, statement);
  if (statement.if_not_exists) return {};
  const CatalogObject held = TRY(catalog.Get(ObjectKind::kTable, view.name));
  if (!replaces || !held.view || held.external != object.external) return NameTaken(view);
  // Its query runs with the owner's rights.
  TRY(resolver.Require(ObjectKind::kTable, view.name, "OWNERSHIP"));
  object.owner = held.owner;
  if (statement.alters) object.comment = held.comment;
  TRY(catalog.Update(view.name, object));
  return statement.alters ? Status() : SetProperties(catalog, view, statement);
}

Result<FullName> TemporaryName(const Resolver& resolver, const QualifiedName& name) {
  if (name.parts.size() > 1) return Fail("TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS", "A temporary view lies in no schema.");
  return FullName{TRY(resolver.Qualify(ObjectKind::kTable, name)).back()};
}

Result<FullName> NameOf(const Resolver& resolver, const CreateViewStatement& statement) {
  if (statement.temporary) return TemporaryName(resolver, statement.name);
  if (!statement.alters) return resolver.Qualify(ObjectKind::kTable, statement.name);
  if (const std::optional<ViewDefinition> view = TRY(resolver.FindView(statement.name))) return view->name;
  return Fail("EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE", "{} is a table.",
              TRY(resolver.ResolveTable(statement.name, Use::kDescribe)).shown);
}

Status Rename(const Resolver& resolver, const RenameStatement& statement) {
  if (std::optional<ViewDefinition> view = TRY(resolver.FindView(statement.name)); view && view->name.size() == 1) {
    const FullName old_name = std::exchange(view->name, TRY(TemporaryName(resolver, statement.new_name)));
    TRY(Store(resolver, {}, *view));
    resolver.temporary_views().erase(old_name[0]);
    return {};
  }
  if (TRY(resolver.IsDeltaPath(statement.name)))
    return Fail("UNSUPPORTED_FEATURE", "A table given by its path has no name to change.");
  CatalogObject object = TRY(resolver.GetManaged(ObjectKind::kTable, statement.name));
  // What the new name leaves out stays as it is.
  const FullName name = TRY(resolver.InsideView({.schema = {object.name[0], object.name[1]}})
                                .Qualify(ObjectKind::kTable, statement.new_name));
  if (name[0] != object.name[0] || name[1] != object.name[1]) TRY(resolver.RequireToCreate(name, "CREATE TABLE"));
  const FullName old_name = std::exchange(object.name, name);
  return resolver.catalog().Update(old_name, object);
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const CreateViewStatement& statement) {
  if (!statement.expectations.empty()) {
    return context.source.FailAt(statement.expectations[0].name.span, "UNSUPPORTED_FEATURE.EXPECTATION_ON_VIEW",
                                 "A view has expectations only in a pipeline. Run this with `lakeload pipeline run`.");
  }
  const Resolver& resolver = context.resolver;
  ViewDefinition view{TRY(context.source.At(statement.name.span, NameOf(resolver, statement))), statement.sql,
                      resolver.current_schema()};
  // Its files need not be there any longer.
  if (statement.is_file_table && !statement.temporary && statement.if_not_exists &&
      resolver.Get(ObjectKind::kTable, statement.name))
    return CommandResult();
  for (const Identifier& column : statement.columns) view.columns.push_back(column.text);
  for (const auto& [name, other] : resolver.temporary_views()) {
    if (view.name.size() == 1) view.temporary_views.push_back(name);
  }
  TRY(PrepareQuery(context, statement, view));
  if (statement.is_file_table) TRY(context.source.At(statement.name.span, FitToHeader(context, view)));
  TRY(context.source.At(statement.name.span, Store(resolver, statement, view)));
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const RenameStatement& statement) {
  TRY(context.source.At(statement.name.span, Rename(context.resolver, statement)));
  return CommandResult();
}

}  // namespace lakeload
