#include "commands/tables/attempt.h"

#include "catalog/authority.h"
#include "delta/features.h"
#include "delta/properties.h"
#include "query/table_target.h"
#include "table/transaction.h"

namespace lakeload {

Status CommitAttempt(const CommandContext& context, const Snapshot& table, const AttemptMaker& make,
                     const std::function<Result<Snapshot>(const Snapshot&)>& evolve) {
  Transaction transaction(context.env, table.location(), context.monitor);
  std::optional<Snapshot> read;
  std::optional<NewFiles> output;
  Attempt attempt;
  const ChangeBuilder build = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
    if (!read || !TRY(StillHolds(attempt.changes, attempt.reads, *read, base))) {
      TRY(CheckWritable(base));
      read = base;
      const Snapshot evolved = evolve ? TRY(evolve(base)) : base;
      output.emplace(transaction,
                     TRY(MakeTarget(context.planning, context.engine, base.location(), evolved.metadata())));
      attempt = TRY(make(evolved, *output));
      Metadata metadata = TRY(output->target().WithIdentitiesUsed(evolved.metadata()));
      if (metadata != base.metadata()) attempt.changes.metadata = std::move(metadata);
    }
    if (attempt.changes.adds.empty() && attempt.changes.removes.empty() && !attempt.changes.metadata)
      return std::nullopt;
    return attempt.changes;
  };
  TRY(transaction.Commit(table, build));
  return {};
}

std::string Predicate(const CommandContext& context, const std::optional<Expr>& condition) {
  if (!condition || !context.source.MayShow(condition->span)) return "[]";
  return TextsToJson(
      {context.resolver.authority().redactor->Redacted(std::string(context.source.TextOf(condition->span)))});
}

CommandResult Counts(const std::vector<std::pair<std::string, int64_t>>& counts) {
  CommandResult result{.rows = {Row()}};
  for (const auto& [name, count] : counts) {
    result.schema.push_back({name, TypeKind::kLong});
    result.rows[0].emplace_back(count);
  }
  return result;
}

}  // namespace lakeload
