#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/definition.h"
#include "delta/features.h"
#include "delta/history.h"
#include "delta/log_segment.h"
#include "delta/properties.h"
#include "delta/schema_json.h"
#include "delta/table_changes.h"
#include "delta/validation.h"
#include "ingest/query_batch.h"
#include "ledger/upkeep.h"
#include "plan/table_rules.h"
#include "storage/path.h"
#include "types/merge.h"

namespace lakeload {
namespace {

constexpr std::string_view kStreamsFolder = "_streams";
constexpr std::string_view kRedefined = "DELTA_METADATA_CHANGED";

std::string StreamIdOf(const Metadata& metadata) {
  const auto found = metadata.configuration.find(std::string(kStreamIdProperty));
  return found == metadata.configuration.end() ? "" : found->second;
}

// All but what a refresh itself changes.
bool IsDefinedAlike(Metadata one, Metadata other) {
  for (Metadata* each : {&one, &other}) each->configuration.erase(std::string(kStreamIdProperty));
  return one.id == other.id && one.description == other.description && one.configuration == other.configuration;
}

std::vector<std::string> PartitionNames(const CreateTableStatement& table) {
  std::vector<std::string> names;
  std::ranges::transform(table.partitioned_by, std::back_inserter(names), &Identifier::text);
  return names;
}

// The metadata with the declared columns, or none, in place of those that the table has.
Result<Metadata> WithColumns(Metadata metadata, const Schema& columns, const CreateTableStatement& table,
                             Clock& clock) {
  const Metadata made =
      TRY(MetadataOf({columns, columns.empty() ? std::vector<std::string>() : PartitionNames(table)}, clock));
  metadata.schema_json = made.schema_json;
  metadata.partition_columns = made.partition_columns;
  return metadata;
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

// Brings one table up to date with its query.
class Refresher {
 public:
  Refresher(const CommandContext& context, const OpenedTable& table, bool keeps_definition = false)
      : context_(context), table_(table), keeps_definition_(keeps_definition) {}

  // Appends what is new.
  Status Continue(const Snapshot& table) const { return Stream(table, table.metadata(), /*starts_over=*/false); }

  // One commit gives the table this definition and all its rows.
  Status StartOver(const Metadata& metadata) const {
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

  // Without a new definition, it takes that of the version which it replaces.
  Status Recompute(const std::optional<Metadata>& redefined) const {
    std::optional<NewFiles> output;
    const ChangeBuilder build = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
      TRY(CheckWritable(base));
      const Metadata& metadata = redefined ? *redefined : base.metadata();
      const Definition definition = TRY(ReadDefinition(metadata, table_.shown));
      const CreateTableStatement& declared = definition.statement.table;
      const Resolver resolver = ResolverOf(definition);
      const PlanContext planning = definition.Planning(context_, resolver);
      BoundQuery query = TRY(Binder(planning, definition.source).BindQuery(*declared.query));
      if (planning.shared->has_stream) {
        return Fail("MATERIALIZED_VIEW_OPERATION_NOT_ALLOWED.STREAMING_QUERY",
                    "A materialized view reads all of its source. Leave STREAM out, or create a STREAMING TABLE.");
      }
      if (planning.shared->snapshots.contains(base.location()))
        return Fail("RECURSIVE_VIEW", "The materialized view {} would read itself.", table_.shown);
      const Schema columns = TRY(ApplyColumnList(declared.columns, query));
      Changes changes = TRY(WriteByName(planning, context_.engine, base,
                                        TRY(WithColumns(metadata, columns, declared, context_.env.clock)), query,
                                        {.converts = true, .partition_by = PartitionNames(declared)}, output));
      changes.operation = "REFRESH MATERIALIZED VIEW";
      changes.removes = TRY(RemoveAllFiles(base));
      return changes;
    };
    TRY(CommitOutput(table_.snapshot, build, output, context_.monitor));
    return {};
  }

  // Of the commits since the table was opened.
  void ReportViolations() const {
    std::map<std::string, int64_t> totals;
    const Result<std::vector<HistoryEntry>> history = table_.snapshot.Refresh().and_then(
        [&](const Snapshot& latest) { return ReadHistory(latest, latest.version() - table_.snapshot.version()); });
    for (const HistoryEntry& entry : history.value_or(std::vector<HistoryEntry>())) {
      for (const auto& [key, count] : entry.info.metrics) totals[key] += ParseCount(count).value_or(0);
    }
    constexpr std::string_view kPrefix = "expectation.";
    constexpr std::string_view kSuffix = ".failed";
    std::vector<std::string> failures;
    for (const auto& [key, failed] : totals) {
      if (failed == 0 || !key.starts_with(kPrefix) || !key.ends_with(kSuffix)) continue;
      const std::string stem = key.substr(0, key.size() - kSuffix.size());
      failures.push_back(Format("{} of {} rows failed {}", failed, failed + totals[stem + ".passed"],
                                QuoteName(stem.substr(kPrefix.size()))));
    }
    if (!failures.empty())
      context_.monitor.Notice(
          Format("In {}, {}. Dropped: {}.", table_.shown, Join(failures, ", "), totals["numDroppedRows"]));
  }

 private:
  // Any engine can edit the property, and the folder gets deleted.
  [[nodiscard]] Result<std::string> CheckpointOf(const std::string& id) const {
    if (id.empty() || id.find_first_not_of("0123456789abcdef-") != std::string::npos)
      return Fail("DELTA_INVALID_TABLE_PROPERTY", "{} of {} is no UUID.", kStreamIdProperty, table_.shown);
    return JoinPath(JoinPath(table_.location, kStreamsFolder), id);
  }

  // The stored query runs with the rights of the table's owner.
  [[nodiscard]] Resolver ResolverOf(const Definition& definition) const {
    return context_.resolver.InsideView(
        {.schema = definition.schema, .owner = table_.object ? table_.object->owner : ""});
  }

  Status Stream(const Snapshot& table, const Metadata& metadata, bool starts_over) const {
    const Definition definition = TRY(ReadDefinition(metadata, table_.shown));
    const CreateTableStatement& declared = definition.statement.table;
    StreamRequest request{.source = definition.source,
                          .query = declared.query,
                          .id = StreamIdOf(metadata),
                          .checkpoint = TRY(CheckpointOf(StreamIdOf(metadata))),
                          .merge_schema = declared.columns.empty(),
                          .partition_by = PartitionNames(declared)};
    if (starts_over) request.starts_over = TRY(WithColumns(metadata, declared.columns, declared, context_.env.clock));
    if (starts_over && keeps_definition_) {
      request.check_table = [&](const Snapshot& base) -> Status {
        if (IsDefinedAlike(base.metadata(), metadata)) return {};
        return Fail(kRedefined, "The definition of {} changed during the refresh. Run it again.", table_.shown);
      };
    }
    const Resolver resolver = ResolverOf(definition);
    return RunStream(definition.Planning(context_, resolver), context_.engine, table, request);
  }

  const CommandContext& context_;
  const OpenedTable& table_;
  bool keeps_definition_;
};

// CREATE, with or without OR REFRESH and OR REPLACE.
class Definer {
 public:
  Definer(const CommandContext& context, const CreateRefreshedStatement& statement)
      : context_(context), statement_(statement) {}

  Status Run() {
    properties_ = TRY(DefiningProperties(context_, statement_));
    for (const Field& column : declared_.columns) {
      if (DefaultTextOf(column)) TRY(CheckDefault(context_.planning, column));
    }
    const bool adopts = TRY(CreateIfMissing());
    const OpenedTable table = TRY(OpenTable(context_, declared_.name, Use::kOwn));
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
    if (is_view_ || (declared_.or_replace && !is_new)) {
      status = refresher.StartOver(Redefined(held, /*keeps_stream=*/is_view_));
    } else {
      status = RedefineAndContinue(table.snapshot, refresher);
    }
    if (!status && is_new && status.error().error_class != kCommitOutcomeUnknown) std::ignore = DiscardIfEmpty(table);
    refresher.ReportViolations();
    return Explained(std::move(status));
  }

 private:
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
    if (TRY(table.snapshot.Refresh()).version() > 0) return {};
    if (table.object) TRY(context_.resolver.catalog().Drop(ObjectKind::kTable, table.object->name, /*cascade=*/false));
    EmptyTrash(context_);
    for (const std::string_view folder : {kStreamsFolder, kLedgerFolder, kLogFolder})
      TRY(context_.env.storage.DeleteTree(JoinPath(table.location, folder)));
    DeleteEmptyFolders(context_.env.storage, table.location);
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
    for (const Field& column : declared_.columns) {
      const size_t slot = FindField(schema, column.name).value_or(schema.size());
      if (slot == schema.size()) schema.push_back({column.name, column.type});
      if (schema[slot].type != column.type || (schema[slot].nullable && !column.nullable))
        return refuse("the column " + QuoteName(column.name));
      schema[slot] = {schema[slot].name, column.type, column.nullable, column.metadata};
    }
    if (schema != table.schema()) metadata.schema_json = SchemaToJson(schema);
    return metadata;
  }

  // A definition under which the refresh fails before its first commit is taken back.
  Status RedefineAndContinue(const Snapshot& table, const Refresher& refresher) const {
    Metadata before;
    const ChangeBuilder redefine = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
      before = base.metadata();
      const Metadata metadata = TRY(Evolved(base));
      Metadata stored = metadata;
      std::erase_if(stored.configuration, [](const auto& property) { return IsProtocolRequest(property.first); });
      if (stored == before) return std::nullopt;
      return Changes{.operation = "CHANGE DEFINITION", .metadata = metadata};
    };
    const std::optional<int64_t> version = TRY(CommitToTable(table, redefine, context_.monitor));
    Status status = refresher.Continue(TRY(table.Refresh()));
    if (status || !version) return status;
    const ChangeBuilder take_back = [&](const Snapshot& base) -> std::optional<Changes> {
      if (base.version() != version) return std::nullopt;
      return Changes{.operation = "RESTORE DEFINITION", .metadata = before};
    };
    std::ignore = table.Refresh().and_then([&](const Snapshot& latest) { return CommitToTable(latest, take_back); });
    return status;
  }

  [[nodiscard]] Status Explained(Status status) const {
    if (!status && status.error().error_class == "TABLE_OR_VIEW_NOT_FOUND" &&
        !context_.resolver.temporary_views().empty())
      status.error().message += "\nThe query outlasts the session, so it cannot read a temporary view.";
    return status;
  }

  const CommandContext& context_;
  const CreateRefreshedStatement& statement_;
  const CreateTableStatement& declared_ = statement_.table;
  bool is_view_ = statement_.kind == RefreshedKind::kMaterializedView;
  Properties properties_;
};

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const CreateRefreshedStatement& statement) {
  TRY(Definer(context, statement).Run());
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const RefreshStatement& statement) {
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kRefresh));
  Metadata metadata = table.snapshot.metadata();
  const std::optional<RefreshedKind> kind = RefreshedKindOf(metadata);
  // In Spark this empties a cache, and there is none.
  if (!kind && !statement.kind && !statement.full) return CommandResult();
  TRY(CheckKind(context, statement.table, metadata,
                statement.kind.value_or(kind.value_or(RefreshedKind::kStreamingTable))));
  const Refresher refresher(context, table, /*keeps_definition=*/true);
  Status status;
  if (kind == RefreshedKind::kMaterializedView) {
    status = refresher.Recompute(std::nullopt);
  } else if (statement.full) {
    metadata.configuration[std::string(kStreamIdProperty)] = NewUuid();
    status = refresher.StartOver(metadata);
    // Its rows were for the old definition, and its commit would have brought that back.
    if (!status && status.error().error_class == kRedefined) return Run(context, statement);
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
