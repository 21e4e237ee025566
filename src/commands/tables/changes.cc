#include <algorithm>

#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/attempt.h"
#include "commands/tables/evolution.h"
#include "commands/tables/open_table.h"
#include "delta/data_files.h"
#include "delta/table_changes.h"

namespace lakeload {
namespace {

// What differs between INSERT, DELETE, UPDATE and MERGE.
struct RowChange {
  ChangeTarget target;
  std::string operation;
  Properties parameters;
  bool may_remove = true;
  std::function<Result<ChangePlan>(const ChangedTable&)> plan;
  // Set if the schema evolves.
  std::function<Result<Schema>(const Schema& table)> written_columns;
};

Properties MetricsOf(const std::string& operation, const Rewritten& done, const NewFiles& output) {
  Properties metrics = WriteMetrics(output.files(), output.rows());
  const auto count = [&](const char* name, const char* in_merge, int64_t number) {
    metrics[operation == "MERGE" ? in_merge : name] = std::to_string(number);
  };
  if (operation == "WRITE" && done.removed.empty()) return metrics;
  if (operation != "WRITE") {
    metrics.erase("numFiles");
    metrics.erase("numOutputBytes");
    count("numAddedFiles", "numTargetFilesAdded", std::ssize(output.files()));
    count("numAddedBytes", "numTargetBytesAdded", TotalBytes(output.files()));
  }
  count("numRemovedFiles", "numTargetFilesRemoved", std::ssize(done.removed) - std::ssize(done.hiding));
  count("numRemovedBytes", "numTargetBytesRemoved", TotalBytes(done.removed) - TotalBytes(done.hiding));
  if (!done.hiding.empty()) count("numDeletionVectorsAdded", "numTargetDeletionVectorsAdded", std::ssize(done.hiding));
  if (!done.change_files.empty())
    count("numAddedChangeFiles", "numTargetChangeFilesAdded", std::ssize(done.change_files));
  count("numCopiedRows", "numTargetRowsCopied", done.copied);
  if (operation != "UPDATE") count("numDeletedRows", "numTargetRowsDeleted", done.deleted);
  if (operation == "UPDATE" || operation == "MERGE") count("numUpdatedRows", "numTargetRowsUpdated", done.updated);
  if (operation == "MERGE") metrics["numTargetRowsInserted"] = std::to_string(done.inserted);
  return metrics;
}

Result<ReadSet> ReadsOf(const Snapshot& table, const ChangePlan& plan, bool reads_all) {
  ReadSet reads{.would_read = plan.would_read};
  const auto add = [&](const AddFile& file) { reads.files.insert(FileKey(file.path, file.deletion_vector)); };
  if (reads_all || plan.replaces != ChangePlan::Replaces::kNothing) {
    std::ranges::for_each(TRY(table.Files()), add);
    reads.would_read = [](const std::vector<AddFile>&) { return true; };
  } else if (plan.target) {
    for (const size_t index : plan.target->candidates()) add(plan.target->files()[index]);
  }
  return reads;
}

class Changer {
 public:
  Changer(const CommandContext& context, const RowChange& change) : context_(context), change_(change) {}

  Result<Rewritten> Run() {
    const OpenedTable table = TRY(OpenTable(context_, change_.target.name, Use::kWrite));
    if (RefreshedKindOf(table.snapshot.metadata()) == RefreshedKind::kMaterializedView)
      TRY(RefuseIfRefreshed(context_, change_.target.name, table.snapshot.metadata(), "change to its rows"));
    qualifier_ = table.object ? table.object->name : change_.target.name.parts;
    if (change_.target.alias) qualifier_ = {change_.target.alias->text};
    const auto evolve = [&](const Snapshot& base) -> Result<Snapshot> {
      stored_ = base;
      return change_.written_columns ? Evolved(base, TRY(change_.written_columns(base.schema()))) : base;
    };
    const auto attempt = [&](const Snapshot& base, NewFiles& output) { return Try(base, output); };
    TRY(CommitAttempt(context_, table.snapshot, attempt, evolve));
    return std::move(done_);
  }

 private:
  Result<Attempt> Try(const Snapshot& table, NewFiles& output) {
    if (table.schema().empty()) {
      return context_.source.FailAt(change_.target.name.span, "DELTA_READ_TABLE_WITHOUT_COLUMNS",
                                    "The table has no columns yet. COPY INTO with mergeSchema gives it some.");
    }
    if (change_.may_remove) TRY(CheckRemovable(table, change_.operation));
    const PlanContext planning = context_.planning.Fresh();
    const ChangedTable changed{planning, context_.source, table, qualifier_};
    ChangePlan plan = TRY(change_.plan(changed));
    // A query inside the statement may read the table too, and must then see the same version.
    const auto inner = planning.shared->snapshots.find(table.location());
    const bool reads_itself = inner != planning.shared->snapshots.end();
    if (reads_itself && std::exchange(inner->second, stored_.value_or(table)).version() != table.version())
      plan = TRY(change_.plan(changed));

    done_ = TRY(Rewrite(context_.engine, table, plan, output));
    Attempt attempt{{.operation = change_.operation,
                     .parameters = change_.parameters,
                     .metrics = MetricsOf(change_.operation, done_, output),
                     .adds = output.files()}};
    attempt.reads = TRY(ReadsOf(table, plan, reads_itself));
    attempt.changes.reads_rows = attempt.reads.would_read != nullptr;
    done_.AddTo(attempt.changes, context_.env.clock.NowMillis());
    return attempt;
  }

  const CommandContext& context_;
  const RowChange& change_;
  std::vector<std::string> qualifier_;
  // The table before its schema evolves.
  std::optional<Snapshot> stored_;
  Rewritten done_;
};

template <typename ChangeStatement>
Result<CommandResult> RunWithWhere(const CommandContext& context, const ChangeStatement& statement,
                                   const char* operation) {
  const RowChange change{.target = statement.target,
                         .operation = operation,
                         .parameters = {{"predicate", Predicate(context, statement.where)}},
                         .plan = [&](const ChangedTable& table) { return PlanChange(table, statement); }};
  const Rewritten done = TRY(Changer(context, change).Run());
  return Counts({{"num_affected_rows", done.deleted + done.updated}});
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const InsertStatement& statement) {
  const bool replaces = statement.overwrite || statement.replace_where;
  RowChange change{{statement.table}, "WRITE", {{"mode", replaces ? "Overwrite" : "Append"}}, replaces};
  if (statement.replace_where) change.parameters["predicate"] = Predicate(context, statement.replace_where);
  if (statement.evolves_schema || context.settings.evolves_schemas)
    change.written_columns = [&](const Schema& table) { return WrittenColumns(context, statement, table); };
  change.plan = [&](const ChangedTable& table) -> Result<ChangePlan> {
    ChangePlan plan = TRY(PlanChange(table, statement));
    if (statement.overwrite && context.settings.overwrites_dynamically &&
        !table.snapshot.metadata().partition_columns.empty()) {
      return ChangePlan{.replaces = ChangePlan::Replaces::kWrittenPartitions, .inserts = std::move(plan.inserts)};
    }
    return plan;
  };
  const Rewritten done = TRY(Changer(context, change).Run());
  return Counts({{"num_affected_rows", done.inserted}, {"num_inserted_rows", done.inserted}});
}

Result<CommandResult> Run(const CommandContext& context, const DeleteStatement& statement) {
  return RunWithWhere(context, statement, "DELETE");
}

Result<CommandResult> Run(const CommandContext& context, const UpdateStatement& statement) {
  return RunWithWhere(context, statement, "UPDATE");
}

Result<CommandResult> Run(const CommandContext& context, const MergeStatement& statement) {
  MergeStatement adapted = statement;
  RowChange change{
      .target = statement.target,
      .operation = "MERGE",
      .parameters = {{"predicate", Predicate(context, statement.on)}},
      .may_remove = std::ranges::any_of(statement.clauses,
                                        [](const MergeClause& clause) { return clause.action != RowAction::kInsert; }),
      .plan = [&](const ChangedTable& table) { return PlanChange(table, adapted); }};
  if (statement.evolves_schema || context.settings.evolves_schemas) {
    change.written_columns = [&](const Schema& table) {
      adapted = statement;
      return WrittenColumns(context, adapted, table);
    };
  }
  const Rewritten done = TRY(Changer(context, change).Run());
  return Counts({{"num_affected_rows", done.updated + done.deleted + done.inserted},
                 {"num_updated_rows", done.updated},
                 {"num_deleted_rows", done.deleted},
                 {"num_inserted_rows", done.inserted}});
}

}  // namespace lakeload
