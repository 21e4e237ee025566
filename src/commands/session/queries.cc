// The statements that run a query, or only look at it.

#include "commands/commands.h"
#include "commands/tables/open_table.h"
#include "plan/plan_text.h"
#include "sql/parser.h"

namespace lakeload {

Result<BoundQuery> BindBatchQuery(const PlanContext& planning, const SqlSource& source, const Query& query) {
  Result<BoundQuery> bound = Binder(planning, source).BindQuery(query);
  if (!bound || !planning.shared->has_stream) return bound;
  return source.FailAt(query.span, "UNSUPPORTED_FEATURE.STREAMING_QUERY",
                       "A stream needs a table to write to: use CREATE OR REFRESH STREAMING TABLE, or leave "
                       "STREAM out to read what is there now.");
}

Result<BoundQuery> ScanDescription(const CommandContext& context, const std::string& statement) {
  const std::optional<ParsedStatement> parsed = TRY(ScriptParser(statement).Next());
  const auto describe = [&]<typename Kind>(const Kind& kind) -> Result<CommandResult> {
    if constexpr (std::is_same_v<Kind, DescribeTableStatement> || std::is_same_v<Kind, DescribeDetailStatement> ||
                  std::is_same_v<Kind, DescribeHistoryStatement> || std::is_same_v<Kind, DescribeObjectStatement>) {
      return Run(context, kind);
    } else {
      return Fail("UNSUPPORTED_FEATURE", "Only DESCRIBE can stand in a query.");
    }
  };
  const CommandResult result = TRY(parsed ? std::visit(describe, parsed->statement) : describe(nullptr));
  return ScanOf(context.planning, SourceOfBatches(result.schema, {TRY(BatchFromRows(result.schema, result.rows))}));
}

Result<CommandResult> Run(const CommandContext& context, const QueryStatement& statement) {
  const BoundQuery query = TRY(BindBatchQuery(context.planning, context.source, *statement.query));
  return CommandResult{.schema = query.ToSchema(), .stream = TRY(context.engine.Run(query))};
}

Result<CommandResult> Run(const CommandContext& context, const DescribeQueryStatement& statement) {
  CommandResult result{TextColumns({"col_name", "data_type", "comment"})};
  for (const Field& column : TRY(Binder(context.planning, context.source).BindQuery(*statement.query)).ToSchema())
    result.rows.push_back({column.name, DeclaredType(column), Value()});
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const ExplainQueryStatement& statement) {
  const BoundQuery query = TRY(BindBatchQuery(context.planning, context.source, *statement.query));
  return CommandResult{TextColumns({"plan"}), {{TRY(PlanText(*query.plan))}}};
}

Result<CommandResult> Run(const CommandContext& context, const NoEffectStatement& statement) {
  if (!statement.query) return CommandResult();
  const Result<BoundQuery> query = Binder(context.planning, context.source).BindQuery(*statement.query);
  if (!query && query.error().error_class != "DELTA_READ_TABLE_WITHOUT_COLUMNS") return Failure(query.error());
  return CommandResult();
}

}  // namespace lakeload
