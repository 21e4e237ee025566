#pragma once

#include "commands/context.h"

// One function for each statement but COPY INTO, grouped by the file that holds it.

namespace lakeload {

// objects.cc
/// Deletes the folders of purged and expired objects, and of tables whose creation failed or was killed.
void EmptyTrash(const CommandContext& context);
Result<CommandResult> Run(const CommandContext& context, const CreateStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DropStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const UseStatement& statement);

// undrop.cc
Result<CommandResult> Run(const CommandContext& context, const UndropStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const ShowDroppedStatement& statement);

// governance.cc
Result<CommandResult> Run(const CommandContext& context, const GovernanceStatement& statement);

// tables.cc
/// The partition folders that a failed write has left.
void DeleteEmptyFolders(Storage& storage, const std::string& folder);
Result<CommandResult> Run(const CommandContext& context, const CreateTableStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const TruncateStatement& statement);

// create_refreshed.cc
Result<CommandResult> Run(const CommandContext& context, const CreateRefreshedStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const CreateFlowStatement& statement);

// refresh.cc
Result<CommandResult> Run(const CommandContext& context, const RefreshStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const AlterScheduleStatement& statement);

// ingestion/statements.cc
Result<CommandResult> Run(const CommandContext& context, const CreateIngestionStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const RefreshIngestionStatement& statement);

// views.cc
Result<CommandResult> Run(const CommandContext& context, const CreateViewStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const RenameStatement& statement);

// alter.cc
Result<CommandResult> Run(const CommandContext& context, const AlterTableStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const CommentStatement& statement);

// changes.cc
Result<CommandResult> Run(const CommandContext& context, const InsertStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DeleteStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const UpdateStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const MergeStatement& statement);

// maintenance.cc
Result<CommandResult> Run(const CommandContext& context, const OptimizeStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const RestoreStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const VacuumStatement& statement);

// settings.cc
Result<CommandResult> Run(const CommandContext& context, const SetStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const SetTimeZoneStatement& statement);

// variables.cc
Result<CommandResult> Run(const CommandContext& context, const DeclareStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const SetVariableStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DropVariableStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const WidgetStatement& statement);
/// Gives the variables the query's one row, or NULL if it has none.
Status AssignRow(const CommandContext& context, std::span<const QualifiedName> names, const BoundQuery& query);

// queries.cc
Result<CommandResult> Run(const CommandContext& context, const QueryStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DescribeQueryStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const ExplainQueryStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const NoEffectStatement& statement);
/// Fails for a query that reads a stream.
Result<BoundQuery> BindBatchQuery(const PlanContext& planning, const SqlSource& source, const Query& query);
/// The rows of a DESCRIBE that stands in a query.
Result<BoundQuery> ScanDescription(const CommandContext& context, const std::string& statement);

// export.cc
Result<CommandResult> Run(const CommandContext& context, const ExportStatement& statement);

// functions.cc
Result<CommandResult> Run(const CommandContext& context, const CreateFunctionStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DropFunctionStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DescribeFunctionStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const ShowFunctionsStatement& statement);

// show.cc
Result<CommandResult> Run(const CommandContext& context, const ShowObjectsStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const ShowColumnsStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const ShowPropertiesStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const ShowCreateTableStatement& statement);

// describe.cc
Schema TextColumns(std::initializer_list<const char*> names);
Result<CommandResult> Run(const CommandContext& context, const DescribeObjectStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DescribeTableStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DescribeDetailStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const DescribeHistoryStatement& statement);

// files.cc
Result<CommandResult> Run(const CommandContext& context, const ListStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const PutStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const GetStatement& statement);
Result<CommandResult> Run(const CommandContext& context, const RemoveStatement& statement);

}  // namespace lakeload
