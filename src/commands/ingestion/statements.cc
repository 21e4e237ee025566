#include "commands/ingestion/statements.h"

#include <algorithm>

#include "commands/commands.h"
#include "commands/ingestion/destination.h"
#include "commands/ingestion/refresh.h"

namespace lakeload {
namespace {

constexpr ObjectKind kKind = ObjectKind::kIngestionPipeline;

// A table that was found in a schema fails only its own refresh, as one that arrives later would. Gives whether any
// follows a log.
Result<bool> Check(const CommandContext& outer, const IngestionPipeline& pipeline) {
  const std::unique_ptr<NestedContext> own = TRY(pipeline.Enter(outer));
  const CommandContext& context = own->context();
  const LogReader reader = TRY(pipeline.Reader(context));
  std::unique_ptr<ChangeLog> log;
  for (const IngestedTable& table : TRY(pipeline.FindTables(context))) {
    if (const Status checked = CheckDestination(context, pipeline, table);
        !checked && (table.is_named || checked.error().kind == ErrorKind::kPermissionDenied))
      return Failure(checked.error());
    if (!table.follows_log()) continue;
    if (!log) log = TRY(OpenChangeLog(context.planning, reader.connection, reader.options));
    if (!table.is_named) continue;
    const LogTable described = TRY(log->Describe(table.source.name));
    TRY(CompleteSelection(described, table.options.selection));
    if (table.options.names_own_columns)
      TRY(CheckNamedColumns(described.name, described.remote.ToSchema(), table.options.selection.columns));
  }
  return log != nullptr;
}

}  // namespace

Status DefineIngestionPipeline(const CommandContext& context, const CreateIngestionStatement& statement, bool stores) {
  Catalog& catalog = context.resolver.catalog();
  IngestionPipeline pipeline = TRY(IngestionPipeline::Define(context, statement));
  CatalogObject& object = pipeline.object;
  std::optional<CatalogObject> held = TRY(catalog.Find(kKind, object.name));
  if (!held) {
    TRY(Check(context, pipeline));
    if (!stores || TRY(catalog.Create(object))) return {};
    held = TRY(catalog.Get(kKind, object.name));
  }
  if (statement.if_not_exists) return {};
  if (!statement.or_refresh && !statement.or_replace) {
    return context.source.FailAt(statement.name.span, "INGESTION_PIPELINE_ALREADY_EXISTS",
                                 "{} already exists. Add OR REFRESH to update it, or OR REPLACE to start it over.",
                                 SpellName(object.name));
  }
  // What it says runs with its owner's rights.
  TRY(context.source.At(statement.name.span, context.resolver.Require(kKind, object.name, "OWNERSHIP")));
  object.owner = held->owner;
  object.created_millis = held->created_millis;
  if (held->view.value().sql == object.view.value().sql && stores) return {};
  const bool follows_log = TRY(Check(context, pipeline));
  if (follows_log && pipeline.HasReaderOf(TRY(IngestionPipeline::Of(*held)))) object.credential = held->credential;
  if (!stores) return {};
  TRY(catalog.Update(object.name, object));
  RemoveOrphanedReaders(context.planning);
  return {};
}

Result<CommandResult> Run(const CommandContext& context, const CreateIngestionStatement& statement) {
  TRY(DefineIngestionPipeline(context, statement, /*stores=*/true));
  if (!statement.or_refresh && !statement.or_replace) return CommandResult();
  return Run(context, RefreshIngestionStatement{statement.name, statement.or_replace});
}

Result<CommandResult> Run(const CommandContext& context, const RefreshIngestionStatement& statement) {
  const SourceSpan span = statement.name.span;
  const CatalogObject object =
      TRY(context.source.At(span, context.resolver.GetVisible(kKind, {{statement.name.text}})));
  TRY(context.source.At(span, context.resolver.Require(kKind, object.name, "REFRESH")));
  return RefreshPipeline(context, object, statement);
}

Result<CommandResult> DescribeIngestionPipelines(Catalog& catalog, std::span<const CatalogObject> objects) {
  CommandResult result{TextColumns({"name", "connection", "destination", "schedule", "owner", "definition"})};
  result.schema.push_back({"last_refreshed", TypeKind::kTimestamp});
  for (const CatalogObject& object : objects) {
    const CreateIngestionStatement statement = TRY(IngestionPipeline::Of(object)).statement;
    const std::optional<int64_t> refreshed = TRY(LastRefreshMicros(catalog, object));
    result.rows.push_back({object.name[0], statement.connection.text, SpellName(statement.schema.parts),
                           ScheduleText(statement), object.owner, ToSql(statement),
                           refreshed ? Value(*refreshed) : Value()});
  }
  return result;
}

}  // namespace lakeload
