#include "base/text.h"
#include "catalog/authority.h"
#include "commands/commands.h"

namespace lakeload {
namespace {

// Those that the principal may bring back, the latest first.
Result<std::vector<DroppedObject>> OwnDropped(const CommandContext& context, ObjectKind kind) {
  const Resolver& resolver = context.resolver;
  EmptyTrash(context);
  std::vector<DroppedObject> own;
  for (DroppedObject& dropped : TRY(resolver.catalog().Dropped(kind))) {
    if (TRY(resolver.authority().Manages(resolver.principal(), dropped))) own.push_back(std::move(dropped));
  }
  return own;
}

Status Undrop(const CommandContext& context, const UndropStatement& statement) {
  const Resolver& resolver = context.resolver;
  const std::string kind = ToUpper(KindName(statement.kind));
  const FullName name = statement.id ? FullName() : TRY(resolver.Qualify(statement.kind, statement.name));
  for (const DroppedObject& dropped : TRY(OwnDropped(context, statement.kind))) {
    if (statement.id ? !EqualsIgnoreCase(dropped.id, statement.id->text) : dropped.object.name != name) continue;
    TRY(resolver.RequireToCreate(dropped.object.name, "CREATE " + kind));
    if (TRY(resolver.catalog().Undrop(dropped))) return {};
    break;
  }
  return Fail(statement.kind == ObjectKind::kTable ? kTableNotFound : "UC_VOLUME_NOT_FOUND",
              "No managed {} {} that {} owns or manages was dropped in the last {} days. SHOW {}S DROPPED lists those "
              "that were. An external one comes back with CREATE and its LOCATION.",
              KindName(statement.kind), statement.id ? "with that id" : SpellName(name),
              QuoteName(resolver.principal()), kDroppedRetentionDays, kind);
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const UndropStatement& statement) {
  TRY(context.source.At(statement.id ? statement.id->span : statement.name.span, Undrop(context, statement)));
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const ShowDroppedStatement& statement) {
  // The schema need not exist, as it may have been dropped with them.
  FullName schema = context.resolver.current_schema();
  if (statement.schema)
    schema = TRY(
        context.source.At(statement.schema->span, context.resolver.Qualify(ObjectKind::kSchema, *statement.schema)));
  CommandResult result{TextColumns({"catalogName", "schemaName"})};
  for (const char* part : {"Name", "Id", "Type"})
    result.schema.push_back({std::string(KindName(statement.kind)) + part, TypeKind::kString});
  result.schema.push_back({"deletedAt", TypeKind::kTimestamp});
  result.schema.push_back({"createdAt", TypeKind::kTimestamp});
  result.schema.push_back({"owner", TypeKind::kString});
  for (const DroppedObject& dropped : TRY(OwnDropped(context, statement.kind))) {
    const FullName& name = dropped.object.name;
    if (name[0] != schema[0] || name[1] != schema[1] || std::ssize(result.rows) == statement.limit) continue;
    result.rows.push_back({name[0], name[1], name[2], dropped.id, "MANAGED", dropped.dropped_millis * 1000,
                           dropped.object.created_millis * 1000, dropped.object.owner});
  }
  return result;
}

}  // namespace lakeload
