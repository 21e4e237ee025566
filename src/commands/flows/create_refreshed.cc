#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/flows/refresher.h"
#include "commands/tables/declarations.h"
#include "delta/features.h"
#include "delta/log/log_segment.h"
#include "delta/presence.h"
#include "delta/properties.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"
#include "flow/flow.h"
#include "plan/changes/table_rules.h"
#include "sources/log/readers.h"
#include "storage/path.h"
#include "table/transaction.h"

namespace lakeload {
namespace {

// CREATE, with or without OR REFRESH and OR REPLACE.
class Definer {
 public:
  // With `counts`, it is a pipeline's, and `properties` have all of the table's flows.
  Definer(const CommandContext& context, const CreateRefreshedStatement& statement, Properties properties,
          RefreshCounts* counts = nullptr)
      : context_(context), statement_(statement), properties_(std::move(properties)), counts_(counts) {}

  Status Run() {
    TRY(CheckColumnDeclarations(context_, declared_));
    // Another run, whose first refresh has failed, may be removing the table.
    constexpr int kMostAttempts = 100;
    constexpr int64_t kPauseMicros = 50'000;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      const bool adopts = TRY(CreateIfMissing());
      Result<std::optional<TableInUse>> opened = OpenForRefresh(context_, declared_.name, Use::kOwn);
      if (opened && *opened) return Define(**opened, adopts);
      if (!opened && opened.error().kind != ErrorKind::kTableNotFound) return Failure(opened.error());
      TRY(context_.monitor.CheckCancelled());
      context_.env.clock.SleepMicros(kPauseMicros);
    }
    return context_.source.FailAt(declared_.name.span, "CONCURRENT_QUERY",
                                  "Another statement is removing this table, as its first refresh failed. Try again.");
  }

 private:
  Status Define(TableInUse& opened, bool adopts) const {
    const OpenedTable& table = opened.table;
    const Metadata& held = table.snapshot.metadata();
    const Refresher refresher(context_, table);
    const bool is_new = StreamIdOf(held) == properties_.at(std::string(kStreamIdProperty));
    // The first refresh of such a view was killed.
    const bool is_unfinished =
        RefreshedKindOf(held) == RefreshedKind::kMaterializedView && table.snapshot.version() == 0;
    if (!is_new && !is_unfinished && !adopts && !statement_.or_refresh && !declared_.or_replace) {
      if (declared_.if_not_exists) return {};
      return context_.source.FailAt(declared_.name.span, "TABLE_OR_VIEW_ALREADY_EXISTS",
                                    "{} already exists. Add OR REFRESH to update it, or OR REPLACE to start it over.",
                                    table.shown);
    }
    TRY(CheckKind(context_, declared_.name, held, statement_.kind));
    if (declared_.location && TRY(context_.ResolvePath(*declared_.location, Use::kNone)).path != table.location) {
      return context_.source.FailAt(declared_.location->span, "DELTA_TABLE_LOCATION_MISMATCH",
                                    "The table {} lies in {}. Leave LOCATION out.", table.shown, table.location);
    }
    Status status;
    if (is_view_) {
      status = refresher.Recompute(Redefined(held, /*keeps_stream=*/true), declared_.or_replace);
    } else if (declared_.or_replace && !is_new) {
      status = refresher.StartOver(Redefined(held, /*keeps_stream=*/false));
    } else {
      // The statements of its named flows come next in a script, and may change them.
      status = refresher.RedefineAndContinue(std::bind_front(&Definer::Evolved, this), [&](const std::string& flow) {
        return flow.empty() || counts_ != nullptr;
      });
    }
    opened.presence = nullptr;
    if (!status && is_new && status.error().kind != ErrorKind::kCommitOutcomeUnknown)
      std::ignore = DiscardIfEmpty(table);
    if (counts_ != nullptr) *counts_ = refresher.counts();
    if (counts_ == nullptr) refresher.ReportViolations();
    return Explained(std::move(status));
  }

  // The table has its name before it has rows, so that what a first refresh commits outlasts its failure. True if the
  // name goes to a table that is in the LOCATION already.
  [[nodiscard]] Result<bool> CreateIfMissing() const {
    CreateTableStatement plain{.name = declared_.name, .if_not_exists = true, .location = declared_.location};
    std::optional<Snapshot> occupant;
    if (declared_.location && !context_.resolver.ResolveTable(declared_.name, Use::kNone))
      occupant =
          TRY(Snapshot::Find(context_.env, TRY(context_.ResolvePath(*declared_.location, Use::kCreateTable)).path));
    const bool adopts = occupant.has_value();
    if (adopts) {
      TRY(CheckKind(context_, declared_.name, occupant->metadata(), statement_.kind));
    } else {
      plain.comment = declared_.comment;
      for (const auto& [key, value] : properties_) plain.properties.push_back({{key}, {value}});
      if (!is_view_) plain.columns = declared_.columns;
      if (!plain.columns.empty()) plain.partitioned_by = declared_.partitioned_by;
    }
    TRY(lakeload::Run(context_, plain));
    return adopts;
  }

  Status DiscardIfEmpty(const OpenedTable& table) const {
    const std::unique_ptr<OutputFile> presence =
        TRY(AnnouncePresence(context_.env.storage, table.location, kRemoverPresence));
    if (TRY(EarliestPresence(context_.env, table.location, kWriterPresence))) return {};
    if (TRY(table.snapshot.Refresh()).version() > 0) return {};
    if (table.object) {
      Catalog& catalog = context_.resolver.catalog();
      // The name may have gone to another table since.
      if (TRY(catalog.Get(ObjectKind::kTable, table.object->name)).location != table.object->location) return {};
      TRY(catalog.Drop(ObjectKind::kTable, table.object->name, /*cascade=*/false, /*purges=*/true));
    }
    EmptyTrash(context_);
    for (const std::string_view folder : {kStreamsFolder, kLedgerFolder, kLogFolder})
      TRY(context_.env.storage.DeleteTree(JoinPath(table.location, folder)));
    DeleteEmptyFolders(context_.env.storage, table.location);
    RemoveOrphanedReaders(context_.planning, table.location);
    return {};
  }

  [[nodiscard]] Metadata Redefined(const Metadata& held, bool keeps_stream) const {
    Metadata metadata = held;
    metadata.description = declared_.comment.transform([](const StringLiteral& comment) { return comment.text; });
    metadata.configuration = properties_;
    if (keeps_stream) metadata.configuration[std::string(kStreamIdProperty)] = StreamIdOf(held);
    return metadata;
  }

  // The rows that the table has stay as they are, so its columns can only grow.
  [[nodiscard]] Result<Metadata> Evolved(const Snapshot& table) const {
    Metadata metadata = Redefined(table.metadata(), /*keeps_stream=*/true);
    if (counts_ == nullptr) KeepFlows(table.metadata(), metadata);
    if (table.schema().empty())
      return WithColumns(std::move(metadata), declared_.columns, declared_, context_.env.clock);
    const auto refuse = [&](std::string_view what) {
      return context_.source.FailAt(declared_.name.span, "STREAMING_TABLE_OPERATION_NOT_ALLOWED.INCOMPATIBLE_CHANGE",
                                    "The table's rows do not allow a change to {}. CREATE OR REPLACE starts it over.",
                                    what);
    };
    if (!std::ranges::equal(PartitionNames(declared_), metadata.partition_columns, EqualsIgnoreCase))
      return refuse("its partitions");
    Schema schema = table.schema();
    for (const Field& column : KeepAlteredTypes(table, declared_.columns, metadata)) {
      const size_t slot = FindField(schema, column.name).value_or(schema.size());
      if (slot == schema.size()) schema.push_back({column.name, column.type});
      if (schema[slot].type != column.type || (schema[slot].nullable && !column.nullable))
        return refuse(Format("the column {}, but for one that ALTER COLUMN ... TYPE makes", QuoteName(column.name)));
      if (GenerationClause(schema[slot]) != GenerationClause(column))
        return refuse(Format("how the column {} is generated", QuoteName(column.name)));
      const std::optional<int64_t> mark = IdentityOf(schema[slot]).value_or(Identity()).high_water_mark;
      schema[slot] = {schema[slot].name, column.type, column.nullable, column.metadata};
      if (mark) SetHighWaterMark(schema[slot], *mark);
    }
    if (schema != table.schema()) metadata.schema_json = SchemaToJson(schema);
    return metadata;
  }

  [[nodiscard]] Status Explained(Status status) const {
    if (FailedWith(status, ErrorKind::kTableNotFound) && !context_.resolver.temporary_views().empty())
      status.error().message +=
          "\nThe query outlasts the session, so it cannot read a temporary view. In a pipeline, it can.";
    return status;
  }

  const CommandContext& context_;
  const CreateRefreshedStatement& statement_;
  const CreateTableStatement& declared_ = statement_.table;
  bool is_view_ = statement_.kind == RefreshedKind::kMaterializedView;
  Properties properties_;
  RefreshCounts* counts_;
};

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const CreateRefreshedStatement& statement) {
  TRY(Definer(context, statement, TRY(DefiningProperties(context, statement))).Run());
  if (statement.is_private)
    context.monitor.Notice("Outside a pipeline, a private table is like any other. `lakeload pipeline run` hides it.");
  return CommandResult();
}

Status DefineAndRefresh(const CommandContext& context, const CreateRefreshedStatement& statement, Properties properties,
                        RefreshCounts& counts) {
  properties[std::string(kStreamIdProperty)] = NewUuid();
  return Definer(context, statement, std::move(properties), &counts).Run();
}

Result<CommandResult> Run(const CommandContext& context, const CreateFlowStatement& statement) {
  const FlowDefinition& flow = statement.flow;
  const OpenedTable table = TRY(OpenTable(context, flow.target, Use::kOwn));
  const Refresher refresher(context, table);
  const auto with_flow = [&](const Snapshot& base) -> Result<Metadata> {
    Metadata metadata = base.metadata();
    TRY(CheckKind(context, flow.target, metadata, RefreshedKind::kStreamingTable));
    TRY(SetFlow(context, flow, metadata.configuration));
    return metadata;
  };
  const Status status = refresher.RedefineAndContinue(
      with_flow, [&](const std::string& name) { return EqualsIgnoreCase(name, flow.name.text); });
  refresher.ReportViolations();
  return status.transform([] { return CommandResult(); });
}

}  // namespace lakeload
