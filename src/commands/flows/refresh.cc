#include "base/random.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/flows/refresher.h"
#include "commands/ingestion/definition.h"
#include "flow/flow.h"
#include "table/transaction.h"

namespace lakeload {

Result<CommandResult> Run(const CommandContext& context, const RefreshStatement& statement) {
  // In Spark this empties a cache. Here files are listed for each query.
  if (!statement.kind && !statement.full &&
      TRY(context.source.At(statement.table.span, context.resolver.FindView(statement.table))))
    return CommandResult();
  const std::optional<TableInUse> opened = TRY(OpenForRefresh(context, statement.table, Use::kRefresh));
  if (!opened) {
    return context.source.FailAt(statement.table.span, kTableNotFound,
                                 "The statement that created this table has failed, and has removed it again.");
  }
  const OpenedTable& table = opened->table;
  Metadata metadata = table.snapshot.metadata();
  const std::optional<RefreshedKind> kind = RefreshedKindOf(metadata);
  // In Spark this empties a cache, and there is none.
  if (!kind && !statement.kind && !statement.full) return CommandResult();
  TRY(CheckKind(context, statement.table, metadata,
                statement.kind.value_or(kind.value_or(RefreshedKind::kStreamingTable))));
  if (const auto pipeline = metadata.configuration.find(kIngestionProperty); pipeline != metadata.configuration.end()) {
    return context.source.FailAt(statement.table.span, "STREAMING_TABLE_OPERATION_NOT_ALLOWED.UNSUPPORTED_OPERATION",
                                 "An ingestion pipeline fills this table. Write REFRESH INGESTION PIPELINE {}{}.",
                                 QuoteName(pipeline->second), statement.full ? Format(" FULL ({})", table.shown) : "");
  }
  const Refresher refresher(context, table, /*keeps_definition=*/true);
  Status status;
  if (kind == RefreshedKind::kMaterializedView) {
    status = refresher.Recompute(std::nullopt, statement.full);
  } else if (statement.full) {
    metadata.configuration[std::string(kStreamIdProperty)] = NewUuid();
    status = refresher.StartOver(metadata);
    // Its rows were for the old definition, and its commit would have brought that back.
    if (FailedWith(status, ErrorKind::kConcurrentChange)) return Run(context, statement);
  } else {
    status = refresher.Continue(table.snapshot);
  }
  refresher.ReportViolations();
  return status.transform([] { return CommandResult(); });
}

Result<CommandResult> Run(const CommandContext& context, const AlterScheduleStatement& statement) {
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kManage));
  const ChangeBuilder alter = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
    Metadata metadata = base.metadata();
    TRY(CheckKind(context, statement.table, metadata, statement.kind));
    TRY(DefinitionText(metadata, table.shown));
    if (SetSchedule(metadata, statement.schedule) != statement.adds)
      return Changes{.operation = "CHANGE DEFINITION", .metadata = std::move(metadata)};
    return context.source.FailAt(
        statement.table.span, statement.adds ? "SCHEDULE_ALREADY_EXISTS" : "SCHEDULE_NOT_FOUND", "{} has {}.",
        table.shown,
        statement.adds ? "a schedule. ALTER SCHEDULE changes it" : "no schedule. ADD SCHEDULE gives it one");
  };
  TRY(CommitToTable(table.snapshot, alter, context.monitor));
  return CommandResult();
}

}  // namespace lakeload
