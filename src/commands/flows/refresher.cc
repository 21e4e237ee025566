#include "commands/flows/refresher.h"

#include <algorithm>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/stream_unions.h"
#include "delta/features.h"
#include "delta/presence.h"
#include "delta/properties.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/validation.h"
#include "delta/table_changes.h"
#include "flow/batch_flows.h"
#include "flow/coordinator.h"
#include "flow/query_batch.h"
#include "flow/state/view_batch.h"
#include "plan/changes/table_rules.h"
#include "plan/inputs.h"
#include "sources/log/readers.h"
#include "sources/registry.h"
#include "storage/path.h"
#include "table/transaction.h"
#include "types/merge.h"

namespace lakeload {
namespace {

bool IsDefinedAlike(const Metadata& one, const Metadata& other) {
  return one.id == other.id && one.description == other.description &&
         lakeload::IsDefinedAlike(one.configuration, other.configuration);
}

// A view's list names the query's columns in their order, unless it has just their names. It may lack types, and
// the query may lack the generated columns.
Result<Schema> ApplyColumnList(Schema listed, BoundQuery& query) {
  if (listed.empty()) return listed;
  std::vector<Field*> filled;
  for (Field& column : listed) {
    if (listed.size() == query.columns.size() || !IsComputed(column)) filled.push_back(&column);
  }
  if (filled.size() != query.columns.size()) {
    return Fail("CREATE_VIEW_COLUMN_ARITY_MISMATCH", "The list has {} columns, and the query has {}.", filled.size(),
                query.columns.size());
  }
  const Schema given = AsNullable(query.ToSchema());
  const bool by_name = std::ranges::all_of(
      filled, [&](const Field* column) { return !column->type.Is(TypeKind::kNull) && FindField(given, column->name); });
  for (size_t i = 0; i < filled.size() && !by_name; ++i) {
    query.columns[i].name = filled[i]->name;
    if (filled[i]->type.Is(TypeKind::kNull)) filled[i]->type = VoidAsString(given[i].type);
  }
  return listed;
}

// Versions tell whether tables have changed, and listings whether files have. Nothing tells it for sure of a database.
Result<ViewBatch::Basis> BasisOf(const PlanContext& planning, const StoredFlow& view, const Metadata& metadata,
                                 bool is_full) {
  ViewBatch::Basis basis{.definition = metadata.description.value_or(""), .is_known = !is_full};
  for (const auto& [key, value] : metadata.configuration)
    basis.definition += IsProtocolRequest(key) ? "" : Format("\n{}={}", key, value);
  for (const Input& input : TRY(FindInputs(planning, view.source, *view.flow.query))) {
    if (input.kind == nullptr || input.kind == &DeltaKind()) continue;
    const Result<SourceMarks> marks = input.kind == &FilesKind()
                                          ? input.kind->mark_contents(planning.With(input.resolver), input, {})
                                          : SourceMarks();
    basis.is_known &= marks && input.kind == &FilesKind();
    for (const std::string& mark : marks.value_or(SourceMarks())) basis.other_inputs += mark + '\n';
  }
  return basis;
}

Status RunPart(const PlanContext& planning, Engine& engine, const Snapshot& table, const FlowDefinition& own,
               Flow flow) {
  if (own.is_once && !flow.starts_over && TRY(CountBatches(TRY(table.Refresh()), flow.id)) > 0) return {};
  if (own.changes && own.changes->is_snapshot) return RunSnapshots(planning, engine, table, std::move(flow));
  if (own.is_once) {
    const auto streams = [](const Input& input) { return input.relation.streams; };
    if (std::ranges::none_of(TRY(FindInputs(planning, flow.source, *flow.query)), streams))
      return RunOnce(planning, engine, table, std::move(flow));
    flow.trigger.kind = Trigger::Kind::kOnce;
  }
  return RunStream(planning, engine, table, std::move(flow));
}

}  // namespace

std::string StreamIdOf(const Metadata& metadata) {
  const auto found = metadata.configuration.find(std::string(kStreamIdProperty));
  return found == metadata.configuration.end() ? "" : found->second;
}

std::string FlowIdOf(const std::string& stream_id, std::string_view flow_name) {
  return flow_name.empty() ? stream_id : Format("{}.{}", stream_id, PercentEncode(ToLower(flow_name), "_"));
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

Status CheckMayStartOver(const OpenedTable& table) {
  if (BooleanProperty(table.snapshot.metadata().configuration, "pipelines.reset.allowed") == false) {
    return Fail("STREAMING_TABLE_OPERATION_NOT_ALLOWED.FULL_REFRESH",
                "{} cannot start over, as pipelines.reset.allowed is false. CREATE OR REFRESH can change that.",
                table.shown);
  }
  return CheckRemovable(table.snapshot, "A full refresh");
}

Status Refresher::Continue(Snapshot table, const FlowFilter& runs) const {
  while (true) {
    const std::string stream = StreamIdOf(table.metadata());
    Status status = RunFlows(table, table.metadata(), /*starts_over=*/false, runs);
    if (status || context_.monitor.cancelled) return status;
    const Result<Snapshot> latest = table.Refresh();
    if (!latest || latest->metadata().id != table.metadata().id || StreamIdOf(latest->metadata()) == stream ||
        RefreshedKindOf(latest->metadata()) != RefreshedKind::kStreamingTable)
      return status;
    std::ignore = context_.env.storage.DeleteTree(TRY(CheckpointOf(stream)));
    table = *latest;
  }
}

Status Refresher::RedefineAndContinue(const std::function<Result<Metadata>(const Snapshot&)>& redefine,
                                      const FlowFilter& runs) const {
  const Snapshot& table = table_.snapshot;
  Metadata before;
  const ChangeBuilder change = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
    before = base.metadata();
    const Metadata metadata = TRY(redefine(base));
    Metadata stored = metadata;
    std::erase_if(stored.configuration, [](const auto& property) { return IsProtocolRequest(property.first); });
    if (stored == before) return std::nullopt;
    return Changes{.operation = "CHANGE DEFINITION", .metadata = metadata};
  };
  const std::optional<int64_t> version = TRY(CommitToTable(table, change, context_.monitor));
  Status status = Continue(TRY(table.Refresh()), runs);
  if (status || !version) return status;
  const ChangeBuilder take_back = [&](const Snapshot& base) -> std::optional<Changes> {
    if (base.version() != version) return std::nullopt;
    return Changes{.operation = "RESTORE DEFINITION", .metadata = before};
  };
  std::ignore = table.Refresh().and_then([&](const Snapshot& latest) { return CommitToTable(latest, take_back); });
  return status;
}

Status Refresher::StartOver(const Metadata& metadata) const {
  const Snapshot& table = table_.snapshot;
  TRY(CheckMayStartOver(table_));
  Status status = RunFlows(table, metadata, /*starts_over=*/true, {});
  if (const Result<Snapshot> latest = table.Refresh()) {
    for (const std::string& id : {StreamIdOf(table.metadata()), StreamIdOf(metadata)}) {
      const Result<std::string> folder = CheckpointOf(id);
      if (folder && id != StreamIdOf(latest->metadata())) std::ignore = context_.env.storage.DeleteTree(*folder);
    }
  }
  RemoveOrphanedReaders(context_.planning, table_.location);
  return status;
}

Status Refresher::Recompute(const std::optional<Metadata>& redefined, bool is_full) const {
  const Flow flow{.operation = "REFRESH MATERIALIZED VIEW", .converts = true, .counts = &counts_[""]};
  ViewBatch batch;
  const BatchWriter write = [&](BatchTarget target) -> Result<std::optional<BatchOutput>> {
    const Metadata metadata = redefined.value_or(target.metadata);
    const Definition definition = TRY(ReadDefinition(metadata, table_.shown));
    const CreateTableStatement& declared = definition.statement.table;
    const Resolver resolver = definition.ResolverOf(context_, definition.flows.at(0), Owner());
    const PlanContext planning = definition.Planning(context_, resolver);
    // Before the query lists any file, so that one which arrives in between is new to the next refresh.
    const ViewBatch::Basis basis = TRY(BasisOf(planning.Fresh(), definition.flows[0], metadata, is_full));
    BoundQuery query = TRY(Binder(planning, definition.source).BindQuery(*declared.query));
    if (planning.shared->has_stream) {
      return Fail("MATERIALIZED_VIEW_OPERATION_NOT_ALLOWED.STREAMING_QUERY",
                  "A materialized view reads all of its source. Leave STREAM out, or create a STREAMING TABLE.");
    }
    if (planning.shared->snapshots.contains(target.transaction.location()))
      return Fail("RECURSIVE_VIEW", "The materialized view {} would read itself.", table_.shown);
    const Schema columns = TRY(ApplyColumnList(declared.columns, query));
    target.metadata = TRY(WithColumns(metadata, columns, declared, context_.env.clock));
    target.partition_by = PartitionNames(declared);
    return batch.Write({planning, context_.engine, flow}, target, std::move(query), basis);
  };
  TRY(RunBatch({context_.planning, context_.engine, flow}, table_.snapshot, write));
  return {};
}

void Refresher::ReportViolations() const {
  ExpectationCounts expectations;
  for (const auto& [flow, counts] : counts_) expectations.Add(counts.expectations);
  std::vector<std::string> failures;
  for (const auto& [name, failed] : expectations.failed) {
    if (failed > 0)
      failures.push_back(Format("{} of {} rows failed {}", failed, expectations.checked, QuoteName(name)));
  }
  if (!failures.empty())
    context_.monitor.Notice(
        Format("In {}, {}. Dropped: {}.", table_.shown, Join(failures, ", "), expectations.dropped));
}

// Any engine can edit the property, and the folder gets deleted.
Result<std::string> Refresher::CheckpointOf(const std::string& id) const {
  if (id.empty() || id.find_first_not_of("0123456789abcdef-") != std::string::npos)
    return Fail("DELTA_INVALID_TABLE_PROPERTY", "{} of {} is no UUID.", kStreamIdProperty, table_.shown);
  return JoinPath(JoinPath(table_.location, kStreamsFolder), id);
}

Status Refresher::RunFlows(const Snapshot& table, const Metadata& metadata, bool starts_over,
                           const FlowFilter& runs) const {
  const Definition definition = TRY(ReadDefinition(metadata, table_.shown));
  const CreateTableStatement& declared = definition.statement.table;
  const auto applies_changes = [](const StoredFlow& stored) { return stored.flow.changes != nullptr; };
  if (std::ranges::any_of(definition.flows, applies_changes) && !std::ranges::all_of(definition.flows, applies_changes))
    return Fail("INVALID_AUTO_CDC",
                "{} cannot have both AUTO CDC and a query or flow that appends. Give each its own table.",
                table_.shown);
  const std::string stream = StreamIdOf(metadata);
  Flow flow{.id = stream,
            .checkpoint = TRY(CheckpointOf(stream)),
            .merge_schema = declared.columns.empty(),
            .converts = !declared.columns.empty(),
            .partition_by = PartitionNames(declared),
            .shares_table = definition.flows.size() > 1,
            .table_name = table_.shown};
  if (starts_over) flow.starts_over = TRY(WithColumns(metadata, declared.columns, declared, context_.env.clock));
  flow.check_table = [&](const Snapshot& base) -> Status {
    const std::string current = StreamIdOf(base.metadata());
    if (current == stream) return {};
    if (flow.starts_over && keeps_definition_ && !IsDefinedAlike(base.metadata(), metadata))
      return Fail(kRedefined, "The definition of {} changed during the refresh. Run it again.", table_.shown);
    if (flow.starts_over || current.empty()) return {};
    return Fail("DELTA_CONCURRENT_WRITE", "The table at {} belongs to another stream, as after a full refresh.",
                base.location());
  };
  if (definition.flows.empty() && starts_over) return RunOnce(context_.planning, context_.engine, table, flow);
  // One flow's failure does not hold up the others.
  Status first_failure;
  for (const StoredFlow& stored : definition.flows) {
    if (runs && !runs(stored.flow.name.text)) continue;
    Status status = RunFlow(table, definition, stored, flow);
    if (!status && !stored.flow.name.text.empty() && flow.shares_table)
      status.error().message.insert(0, Format("In the flow {}: ", QuoteName(stored.flow.name.text)));
    if (!status && (flow.starts_over || context_.monitor.cancelled)) return status;
    if (first_failure) first_failure = std::move(status);
    flow.starts_over.reset();
  }
  return first_failure;
}

Status Refresher::RunFlow(const Snapshot& table, const Definition& definition, const StoredFlow& stored,
                          Flow flow) const {
  const FlowDefinition& own = stored.flow;
  flow.source = stored.source;
  flow.changes = own.changes;
  flow.name = ToLower(own.name.text);
  flow.id = FlowIdOf(flow.id, flow.name);
  flow.counts = &counts_[flow.name];
  if (!flow.name.empty()) {
    flow.checkpoint = JoinPath(flow.checkpoint, "flow-" + PercentEncode(flow.name, "_"));
  }
  const Resolver resolver = definition.ResolverOf(context_, stored, Owner());
  const PlanContext planning = definition.Planning(context_, resolver);
  const std::vector<QueryPtr> parts =
      own.query ? TRY(SplitStreamUnion(planning, stored.source, own.query)) : std::vector{own.query};
  flow.shares_table |= parts.size() > 1;
  for (size_t number = 0; number < parts.size(); ++number) {
    Flow part = flow;
    part.query = parts[number];
    // The first goes on from the flow's own position, so that a source can be added at the end.
    if (number > 0) {
      part.id += Format("+{}", number);
      part.checkpoint = JoinPath(part.checkpoint, Format("part-{}", number));
      part.starts_over.reset();
    }
    TRY(RunPart(planning, context_.engine, number > 0 ? TRY(table.Refresh()) : table, own, std::move(part)));
  }
  return {};
}

}  // namespace lakeload
