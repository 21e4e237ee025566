#include <functional>

#include "base/text.h"
#include "catalog/authority.h"
#include "catalog/secrets.h"
#include "commands/catalog/tags.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "delta/presence.h"
#include "sources/log/readers.h"
#include "storage/path.h"

namespace lakeload {
namespace {

// DROP TABLE takes any table, even one that cannot be opened, and DROP VIEW takes a materialized view too.
Status CheckDroppedKind(const CommandContext& context, const DropStatement& statement, const CatalogObject& object) {
  const bool is_view = object.view && !object.is_file_table();
  if (!statement.refreshed && is_view == statement.is_view) return {};
  std::optional<RefreshedKind> kind;
  if (!object.view) kind = RefreshedKindOf(TRY(OpenTable(context, statement.name, Use::kManage)).snapshot.metadata());
  if (kind == statement.refreshed.value_or(RefreshedKind::kMaterializedView)) return {};
  const std::string_view words = is_view ? "VIEW" : KindWords(kind);
  return context.source.FailAt(statement.name.span, "WRONG_COMMAND_FOR_OBJECT_TYPE", "{} is a {}. Write DROP {}.",
                               SpellName(object.name), ToLower(words), words);
}

// Of a catalog or schema.
Result<std::string> ManagedLocation(const Resolver& resolver, const std::string& text) {
  std::string path = TRY(resolver.ResolvePath(text, Use::kNone)).path;
  if (const std::optional<ExternalLocation> location = TRY(resolver.LocationOf(path))) {
    TRY(resolver.Require(ObjectKind::kLocation, {location->name}, "CREATE MANAGED STORAGE"));
  } else {
    TRY(resolver.RequireAdministrator("use a path that lies in no external location"));
  }
  return path;
}

Status Locate(const CommandContext& context, const CreateStatement& statement, CatalogObject& object) {
  const std::optional<StringLiteral>& given = statement.location;
  if (object.kind != ObjectKind::kVolume) {
    if (given) object.location = TRY(context.source.At(given->span, ManagedLocation(context.resolver, given->text)));
    return {};
  }
  if (given) {
    object.location = TRY(context.ResolvePath(*given, Use::kCreateVolume)).path;
    return {};
  }
  object.location = TRY(context.resolver.catalog().NewManagedFolder(object.kind, object.name));
  return context.resolver.authority().OpenManagedFolder(object.location);
}

}  // namespace

void EmptyTrash(const CommandContext& context) {
  const Status emptied = context.resolver.catalog().EmptyTrash([&](const std::string& location) {
    if (IsUrl(location) && !context.resolver.authority().OpenManagedFolder(location)) return true;
    const Result<std::optional<int64_t>> since =
        EarliestPresence({context.resolver.catalog().storage(), context.env.clock}, location, kCreatorPresence);
    return since ? since->has_value() : since.error().kind != ErrorKind::kPathNotFound;
  });
  if (!emptied)
    context.monitor.Notice("Some dropped files remain, for the next DROP to delete. " + emptied.error().message);
}

Result<CommandResult> Run(const CommandContext& context, const CreateStatement& statement) {
  const SourceSpan span = statement.name.span;
  CatalogObject object{.kind = statement.kind,
                       .name = TRY(context.source.At(span, context.resolver.Qualify(statement.kind, statement.name))),
                       .external = statement.location.has_value(),
                       .comment = statement.comment,
                       .owner = context.resolver.principal()};
  TRY(context.source.At(span,
                        context.resolver.RequireToCreate(object.name, "CREATE " + ToUpper(KindName(object.kind)))));
  if (statement.if_not_exists && TRY(context.resolver.catalog().Find(object.kind, object.name))) return CommandResult();
  TRY(Locate(context, statement, object));
  std::function<Status(const std::string&)> prepare;
  if (statement.kind == ObjectKind::kVolume) {
    // A bucket may be read-only, and need only answer.
    prepare = [&storage = context.resolver.catalog().storage()](const std::string& path) {
      return IsUrl(path) ? storage.Stat(path).transform([](const auto&) {}) : storage.CreateFolder(path);
    };
  }

  if (TRY(context.source.At(span, context.resolver.catalog().Create(object, prepare)))) {
    TRY(ChangeAttributes(context.resolver.catalog(), {object.kind, object.name}, AttributeKind::kProperty,
                         ToAttributes(statement.properties)));
  } else if (!statement.if_not_exists) {
    return context.source.Locate(span, AlreadyExists(object).error());
  }
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const DropStatement& statement) {
  const SourceSpan span = statement.name.span;
  Catalog& catalog = context.resolver.catalog();
  if (statement.kind == ObjectKind::kTable && TRY(context.resolver.IsDeltaPath(statement.name))) {
    return context.source.FailAt(span, "UNSUPPORTED_FEATURE",
                                 "A table given by its path has no name to drop. To be rid of it, delete its folder.");
  }
  const FullName name = TRY(context.source.At(span, context.resolver.Qualify(statement.kind, statement.name)));
  if (statement.kind == ObjectKind::kTable) {
    if ((statement.name.parts.size() == 1 || name.back().starts_with(kGlobalViewPrefix)) && !statement.refreshed &&
        context.resolver.temporary_views().erase(name.back()) > 0)
      return CommandResult();
  }
  const std::optional<CatalogObject> object = TRY(catalog.Find(statement.kind, name));
  if (!object && statement.if_exists) {
    EmptyTrash(context);
    RemoveOrphanedReaders(context.planning);
    return CommandResult();
  }
  TRY(context.source.At(span, context.resolver.GetManaged(statement.kind, statement.name)));
  if (object && statement.kind == ObjectKind::kTable) TRY(CheckDroppedKind(context, statement, *object));
  if (statement.kind == ObjectKind::kConnection) {
    TRY(context.source.At(span, CheckHasNoReaders(catalog, name)));
    RemoveOrphanedReaders(context.planning);
  }
  // Get gives the error, unless another process has just created the object.
  while (!TRY(context.source.At(span, catalog.Drop(statement.kind, name, statement.cascade, statement.purges))) &&
         !statement.if_exists) {
    TRY(context.source.At(span, catalog.Get(statement.kind, name)));
  }
  if (object && statement.kind >= ObjectKind::kCredential) TRY(DeleteSecret(catalog.warehouse(), object->credential));
  EmptyTrash(context);
  RemoveOrphanedReaders(context.planning);
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const UseStatement& statement) {
  TRY(context.source.At(statement.name.span, context.resolver.MakeCurrent(statement.kind, statement.name)));
  return CommandResult();
}

}  // namespace lakeload
