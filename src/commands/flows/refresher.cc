#include "commands/flows/refresher.h"

#include <algorithm>

#include "base/text.h"
#include "commands/commands.h"
#include "delta/presence.h"
#include "delta/properties.h"
#include "delta/schema/validation.h"
#include "delta/table_changes.h"
#include "flow/coordinator.h"
#include "flow/query_batch.h"
#include "plan/changes/table_rules.h"
#include "storage/path.h"
#include "table/transaction.h"
#include "types/merge.h"

namespace lakeload {
namespace {

// All but what a refresh itself changes.
bool IsDefinedAlike(Metadata one, Metadata other) {
  for (Metadata* each : {&one, &other}) each->configuration.erase(std::string(kStreamIdProperty));
  return one.id == other.id && one.description == other.description && one.configuration == other.configuration;
}

// A view's list names the query's columns in their order, unless it has just their names. It may lack types.
Result<Schema> ApplyColumnList(Schema listed, BoundQuery& query) {
  if (listed.empty()) return listed;
  if (listed.size() != query.columns.size()) {
    return Fail("CREATE_VIEW_COLUMN_ARITY_MISMATCH", "The list has {} columns, and the query has {}.", listed.size(),
                query.columns.size());
  }
  const Schema given = AsNullable(query.ToSchema());
  const bool by_name = std::ranges::all_of(
      listed, [&](const Field& column) { return !column.type.Is(TypeKind::kNull) && FindField(given, column.name); });
  for (size_t i = 0; i < listed.size() && !by_name; ++i) {
    query.columns[i].name = listed[i].name;
    if (listed[i].type.Is(TypeKind::kNull)) listed[i].type = VoidAsString(given[i].type);
  }
  return listed;
}

}  // namespace

std::string StreamIdOf(const Metadata& metadata) {
  const auto found = metadata.configuration.find(std::string(kStreamIdProperty));
  return found == metadata.configuration.end() ? "" : found->second;
}

std::vector<std::string> PartitionNames(const CreateTableStatement& table) {
  std::vector<std::string> names;
  std::ranges::transform(table.partitioned_by, std::back_inserter(names), &Identifier::text);
  return names;
}

Result<Metadata> WithColumns(Metadata metadata, const Schema& columns, const CreateTableStatement& table,
                             Clock& clock) {
  const Metadata made =
      TRY(MetadataOf({columns, columns.empty() ? std::vector<std::string>() : PartitionNames(table)}, clock));
  metadata.schema_json = made.schema_json;
  metadata.partition_columns = made.partition_columns;
  return metadata;
}

Result<std::optional<TableInUse>> OpenForRefresh(const CommandContext& context, const QualifiedName& name, Use use) {
  TableInUse opened{TRY(OpenTable(context, name, use))};
  if (opened.table.snapshot.version() > 0) return opened;
  const std::string& location = opened.table.location;
  opened.presence = TRY(AnnouncePresence(context.env.storage, location, kWriterPresence));
  if (TRY(EarliestPresence(context.env, location, kRemoverPresence))) return std::nullopt;
  // A removal may have ended before the announcement.
  const Result<ResolvedTable> named = context.ResolveTable(name, use);
  const std::optional<Snapshot> latest = TRY(Snapshot::Find(context.env, location));
  if (!named || named->location != location || !latest || latest->metadata().id != opened.table.snapshot.metadata().id)
    return std::nullopt;
  return opened;
}

Status Refresher::Continue(Snapshot table) const {
  while (true) {
    const std::string stream = StreamIdOf(table.metadata());
    Status status = Stream(table, table.metadata(), /*starts_over=*/false);
    if (status || context_.monitor.cancelled) return status;
    const Result<Snapshot> latest = table.Refresh();
    if (!latest || latest->metadata().id != table.metadata().id || StreamIdOf(latest->metadata()) == stream ||
        RefreshedKindOf(latest->metadata()) != RefreshedKind::kStreamingTable)
      return status;
    std::ignore = context_.env.storage.DeleteTree(TRY(CheckpointOf(stream)));
    table = *latest;
  }
}

Status Refresher::StartOver(const Metadata& metadata) const {
  const Snapshot& table = table_.snapshot;
  if (RefreshedKindOf(metadata) == RefreshedKind::kMaterializedView) return Recompute(metadata);
  if (BooleanProperty(table.metadata().configuration, "pipelines.reset.allowed") == false) {
    return Fail("STREAMING_TABLE_OPERATION_NOT_ALLOWED.FULL_REFRESH",
                "{} cannot start over, as pipelines.reset.allowed is false. CREATE OR REFRESH can change that.",
                table_.shown);
  }
  TRY(CheckRemovable(table, "A full refresh"));
  Status status = Stream(table, metadata, /*starts_over=*/true);
  if (const Result<Snapshot> latest = table.Refresh()) {
    for (const std::string& id : {StreamIdOf(table.metadata()), StreamIdOf(metadata)}) {
      const Result<std::string> folder = CheckpointOf(id);
      if (folder && id != StreamIdOf(latest->metadata())) std::ignore = context_.env.storage.DeleteTree(*folder);
    }
  }
  return status;
}

Status Refresher::Recompute(const std::optional<Metadata>& redefined) const {
  Flow flow{.operation = "REFRESH MATERIALIZED VIEW",
            .converts = true,
            .replaces_rows = true,
            .expectations = &expectations_};
  QueryBatch batch;
  const BatchWriter write = [&](BatchTarget target) -> Result<std::optional<BatchOutput>> {
    const Metadata metadata = redefined.value_or(target.metadata);
    const Definition definition = TRY(ReadDefinition(metadata, table_.shown));
    const CreateTableStatement& declared = definition.statement.table;
    const Resolver resolver = ResolverOf(definition);
    const PlanContext planning = definition.Planning(context_, resolver);
    BoundQuery query = TRY(Binder(planning, definition.source).BindQuery(*declared.query));
    if (planning.shared->has_stream) {
      return Fail("MATERIALIZED_VIEW_OPERATION_NOT_ALLOWED.STREAMING_QUERY",
                  "A materialized view reads all of its source. Leave STREAM out, or create a STREAMING TABLE.");
    }
    if (planning.shared->snapshots.contains(target.transaction.location()))
      return Fail("RECURSIVE_VIEW", "The materialized view {} would read itself.", table_.shown);
    const Schema columns = TRY(ApplyColumnList(declared.columns, query));
    target.metadata = TRY(WithColumns(metadata, columns, declared, context_.env.clock));
    flow.partition_by = PartitionNames(declared);
    return batch.Write({planning, context_.engine, flow}, target, query);
  };
  TRY(RunBatch({context_.planning, context_.engine, flow}, table_.snapshot, write));
  return {};
}

void Refresher::ReportViolations() const {
  std::vector<std::string> failures;
  for (const auto& [name, failed] : expectations_.failed) {
    if (failed > 0)
      failures.push_back(Format("{} of {} rows failed {}", failed, expectations_.checked, QuoteName(name)));
  }
  if (!failures.empty())
    context_.monitor.Notice(
        Format("In {}, {}. Dropped: {}.", table_.shown, Join(failures, ", "), expectations_.dropped));
}

// Any engine can edit the property, and the folder gets deleted.
Result<std::string> Refresher::CheckpointOf(const std::string& id) const {
  if (id.empty() || id.find_first_not_of("0123456789abcdef-") != std::string::npos)
    return Fail("DELTA_INVALID_TABLE_PROPERTY", "{} of {} is no UUID.", kStreamIdProperty, table_.shown);
  return JoinPath(JoinPath(table_.location, kStreamsFolder), id);
}

// The stored query runs with the rights of the table's owner.
Resolver Refresher::ResolverOf(const Definition& definition) const {
  return context_.resolver.InsideView(
      {.schema = definition.schema, .owner = table_.object ? table_.object->owner : ""});
}

Status Refresher::Stream(const Snapshot& table, const Metadata& metadata, bool starts_over) const {
  const Definition definition = TRY(ReadDefinition(metadata, table_.shown));
  const CreateTableStatement& declared = definition.statement.table;
  Flow flow{.source = definition.source,
            .query = declared.query,
            .id = StreamIdOf(metadata),
            .checkpoint = TRY(CheckpointOf(StreamIdOf(metadata))),
            .merge_schema = declared.columns.empty(),
            .converts = !declared.columns.empty(),
            .partition_by = PartitionNames(declared),
            .expectations = &expectations_,
            .table_name = table_.shown};
  if (starts_over) flow.starts_over = TRY(WithColumns(metadata, declared.columns, declared, context_.env.clock));
  flow.check_table = [&](const Snapshot& base) -> Status {
    if (starts_over && keeps_definition_ && !IsDefinedAlike(base.metadata(), metadata))
      return Fail(kRedefined, "The definition of {} changed during the refresh. Run it again.", table_.shown);
    const std::string current = StreamIdOf(base.metadata());
    if (starts_over || current.empty() || current == StreamIdOf(metadata)) return {};
    return Fail("DELTA_CONCURRENT_WRITE", "The table at {} belongs to another stream, as after a full refresh.",
                base.location());
  };
  const Resolver resolver = ResolverOf(definition);
  return RunStream(definition.Planning(context_, resolver), context_.engine, table, flow);
}

}  // namespace lakeload
