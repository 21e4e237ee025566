#include <functional>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/definition.h"
#include "delta/presence.h"

namespace lakeload {
namespace {

// DROP TABLE takes any table, even one that cannot be opened, and DROP VIEW takes a materialized view too.
Status CheckDroppedKind(const CommandContext& context, const DropStatement& statement, const CatalogObject& object) {
  if (!statement.refreshed && object.view.has_value() == statement.is_view) return {};
  std::optional<RefreshedKind> kind;
  if (!object.view) kind = RefreshedKindOf(TRY(Snapshot::Open(context.env, object.location)).metadata());
  if (kind == statement.refreshed.value_or(RefreshedKind::kMaterializedView)) return {};
  const std::string_view words = object.view ? "VIEW" : KindWords(kind);
  return context.source.FailAt(statement.name.span, "WRONG_COMMAND_FOR_OBJECT_TYPE", "{} is a {}. Write DROP {}.",
                               SpellName(object.name), ToLower(words), words);
}

}  // namespace

void EmptyTrash(const CommandContext& context) {
  const Status emptied = context.resolver.catalog().EmptyTrash([&](const std::string& location) {
    const Result<std::optional<int64_t>> since = EarliestPresence(context.env, location, kCreatorPresence);
    return since ? since->has_value() : since.error().error_class != kPathNotFound;
  });
  if (!emptied)
    context.monitor.Notice("Some dropped files remain, for the next DROP to delete. " + emptied.error().message);
}

Result<CommandResult> Run(const CommandContext& context, const CreateStatement& statement) {
  const SourceSpan span = statement.name.span;
  CatalogObject object{.kind = statement.kind,
                       .name = TRY(context.source.At(span, context.resolver.Qualify(statement.kind, statement.name))),
                       .external = statement.location.has_value(),
                       .comment = statement.comment};
  if (statement.location) object.location = TRY(context.ResolvePath(*statement.location)).path;
  std::function<Status(const std::string&)> prepare;
  if (statement.kind == ObjectKind::kVolume) prepare = std::bind_front(&Storage::CreateFolder, &context.env.storage);

  if (!TRY(context.source.At(span, context.resolver.catalog().Create(object, prepare))) && !statement.if_not_exists) {
    const std::string_view kind = KindName(statement.kind);
    return context.source.FailAt(span, ToUpper(kind) + "_ALREADY_EXISTS",
                                 "The {} {} already exists. Add IF NOT EXISTS to accept that.", kind,
                                 SpellName(object.name));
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
    if (statement.name.parts.size() == 1 && !statement.refreshed &&
        context.resolver.temporary_views().erase(name.back()) > 0)
      return CommandResult();
    if (const auto object = TRY(catalog.Find(statement.kind, name))) TRY(CheckDroppedKind(context, statement, *object));
  }
  // Get gives the error, unless another process has just created the object.
  while (!TRY(context.source.At(span, catalog.Drop(statement.kind, name, statement.cascade))) && !statement.if_exists) {
    TRY(context.source.At(span, catalog.Get(statement.kind, name)));
  }
  EmptyTrash(context);
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const UseStatement& statement) {
  TRY(context.source.At(statement.name.span, context.resolver.Use(statement.kind, statement.name)));
  return CommandResult();
}

}  // namespace lakeload
