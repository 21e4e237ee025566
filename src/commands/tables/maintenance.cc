#include <arrow/array/array_base.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/tables/attempt.h"
#include "commands/tables/open_table.h"
#include "delta/clustering.h"
#include "delta/data_files.h"
#include "delta/features.h"
#include "delta/presence.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/statistics/file_statistics.h"
#include "ledger/restore.h"
#include "plan/changes/zorder.h"
#include "table/transaction.h"
#include "table/vacuum.h"
#include "table/write_options.h"
#include "types/calendar.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;
using Partitions = std::map<Row, std::vector<AddFile>>;

// Leaves the partitions that meet the condition.
Status SelectPartitions(const CommandContext& context, const Snapshot& table, const Expr& where,
                        Partitions& partitions) {
  const Binder binder(context.planning, context.source);
  const BoundQuery all = ScanOf(context.planning, SourceOfBatches(table.schema(), {}));
  TRY(binder.BindCondition(where, all.columns));
  BoundQuery keys;
  for (const std::string& name : table.metadata().partition_columns)
    keys.columns.push_back(all.columns[FindField(table.schema(), name).value_or(0)]);
  const Result<TypedExpr> condition = binder.BindCondition(where, keys.columns);
  if (!condition || condition->Contains(TypedKind::kSubquery)) {
    return context.source.FailAt(where.span, "DELTA_NON_PARTITION_COLUMN_REFERENCE",
                                 "This condition can use only the partition columns ({}).",
                                 Join(table.metadata().partition_columns, ", "));
  }
  std::vector<Row> rows;
  for (const auto& [values, files] : partitions) rows.push_back(values);
  int64_t row = 0;
  const std::unique_ptr<Projector> projector = TRY(context.engine.NewProjector(keys.columns, {*condition}));
  const ArrayPtr holds = TRY(projector->Project(TRY(BatchFromRows(keys.ToSchema(), rows)), row))[0];
  for (row = 0; row < std::ssize(rows); ++row) {
    if (ValueAt(*holds, row) != Value(true)) partitions.erase(rows[row]);
  }
  return {};
}

// Builds a struct together with its type.
struct StructBuilder {
  Schema fields;
  Value::Items values;

  void Add(const char* name, DataType type, Value value) {
    fields.push_back({name, std::move(type)});
    values.push_back(std::move(value));
  }
  void Add(const char* name, const StructBuilder& inner) {
    Add(name, DataType::Struct(inner.fields), Value(inner.values));
  }
};

StructBuilder SizesOf(const std::vector<AddFile>& files) {
  StructBuilder sizes;
  sizes.Add("min", kLong, files.empty() ? Value() : std::ranges::min(files, {}, &AddFile::size).size);
  sizes.Add("max", kLong, files.empty() ? Value() : std::ranges::max(files, {}, &AddFile::size).size);
  sizes.Add("avg", kDouble,
            static_cast<double>(TotalBytes(files)) / static_cast<double>(std::max<size_t>(files.size(), 1)));
  sizes.Add("totalFiles", kLong, int64_t{std::ssize(files)});
  sizes.Add("totalSize", kLong, TotalBytes(files));
  return sizes;
}

// As in Spark, a twentieth of its rows.
bool HidesManyRows(const AddFile& file) {
  return file.deletion_vector && 20 * file.deletion_vector->cardinality >= ReadStatistics(file, {}).rows;
}

// Groups of about one file's size, so that a large partition is work for several threads.
std::vector<std::vector<AddFile>> PackSmallFiles(std::vector<AddFile> files, int64_t target_bytes) {
  std::erase_if(files, [&](const AddFile& file) { return file.size >= target_bytes / 2 && !HidesManyRows(file); });
  std::vector<std::vector<AddFile>> groups(1);
  int64_t bytes = 0;
  for (AddFile& file : files) {
    if (bytes + file.size > target_bytes) {
      groups.emplace_back();
      bytes = 0;
    }
    bytes += groups.back().emplace_back(std::move(file)).size;
  }
  std::erase_if(groups,
                [](const auto& group) { return group.size() < 2 && std::ranges::none_of(group, HidesManyRows); });
  return groups;
}

// A streaming table or materialized view has no feature `clustering`, so only this tells its clustered files.
constexpr auto kClusteredTag = "lakeload.clustered";

// The files that are new since the last OPTIMIZE, and with them the small ones that it wrote. As the protocol asks,
// those that another engine has clustered stay.
void KeepFilesToCluster(std::vector<AddFile>& files, int64_t target_bytes) {
  const auto is_ours = [](const AddFile& file) { return file.tags && file.tags->contains(kClusteredTag); };
  const auto is_due = [&](const AddFile& file) {
    return is_ours(file) ? HidesManyRows(file) : !file.clustering_provider;
  };
  const bool has_work = std::ranges::any_of(files, is_due);
  std::erase_if(files, [&](const AddFile& file) {
    return !is_due(file) && !(has_work && is_ours(file) && file.size < target_bytes / 2);
  });
}

class Optimizer {
 public:
  Optimizer(const CommandContext& context, const OptimizeStatement& statement)
      : context_(context), statement_(statement) {}

  Result<Attempt> Try(const Snapshot& table, NewFiles& output) {
    TRY(FindOrder(table));
    const std::vector<std::vector<AddFile>> groups = TRY(Choose(table));
    if (order_.empty()) {
      TRY(output.Write(groups.size(),
                       [&](size_t group, const BatchConsumer& sink) { return Drain(table, groups[group], sink); }));
    } else {
      TRY(ZOrder(table, groups, output));
    }
    added_ = output.files();
    removed_.clear();
    for (const std::vector<AddFile>& group : groups) removed_.append_range(group);

    std::vector<std::string> columns;
    columns.reserve(statement_.zorder_by.size());
    for (const QualifiedName& name : statement_.zorder_by) columns.push_back(Join(name.parts, "."));
    Changes changes{
        .operation = "OPTIMIZE",
        .parameters = {{"predicate", Predicate(context_, statement_.where)}, {"zOrderBy", TextsToJson(columns)}},
        .metrics = {{"numAddedFiles", std::to_string(added_.size())},
                    {"numRemovedFiles", std::to_string(removed_.size())},
                    {"numAddedBytes", std::to_string(TotalBytes(added_))},
                    {"numRemovedBytes", std::to_string(TotalBytes(removed_))}},
        .adds = added_};
    for (AddFile& file : changes.adds) file.data_change = false;
    if (!clustering_.empty()) MarkAsClustered(table, changes);
    for (const AddFile& file : removed_)
      changes.removes.emplace_back(MakeRemoveFile(file, context_.env.clock.NowMillis())).data_change = false;
    return Attempt{std::move(changes)};
  }

  [[nodiscard]] StructBuilder Metrics() const {
    StructBuilder metrics;
    metrics.Add("numFilesAdded", kLong, int64_t{std::ssize(added_)});
    metrics.Add("numFilesRemoved", kLong, int64_t{std::ssize(removed_)});
    metrics.Add("filesAdded", SizesOf(added_));
    metrics.Add("filesRemoved", SizesOf(removed_));
    metrics.Add("partitionsOptimized", kLong, partitions_);
    metrics.Add("totalConsideredFiles", kLong, considered_);
    metrics.Add("totalFilesSkipped", kLong, considered_ - std::ssize(removed_));
    return metrics;
  }

 private:
  // ZORDER BY goes before CLUSTER BY.
  Status FindOrder(const Snapshot& table) {
    order_ = statement_.zorder_by;
    clustering_ = order_.empty() ? TRY(ClusteringColumns(table)) : std::vector<ColumnPath>();
    for (const ColumnPath& column : clustering_) order_.push_back({column, statement_.table.span});
    if (!statement_.is_full || !clustering_.empty()) return {};
    return context_.source.FailAt(statement_.table.span, "DELTA_OPTIMIZE_FULL_NOT_SUPPORTED",
                                  "FULL is for a table with CLUSTER BY, and takes no ZORDER BY.");
  }

  void MarkAsClustered(const Snapshot& table, Changes& changes) const {
    changes.parameters["clusterBy"] = ClusteringToJson(clustering_);
    for (AddFile& file : changes.adds) {
      file.tags.emplace().emplace(kClusteredTag, "true");
      if (HasClusteringFeature(table.protocol())) file.clustering_provider = "lakeload";
    }
  }

  // The files to rewrite, in groups that each lie in one partition.
  Result<std::vector<std::vector<AddFile>>> Choose(const Snapshot& table) {
    Partitions partitions;
    const Schema stored = TRY(SchemaToRead(table));
    for (const AddFile& file : TRY(table.Files()))
      partitions[TRY(PartitionOf(file, stored, table.metadata().partition_columns, table.zone()))].push_back(file);
    if (statement_.where) TRY(SelectPartitions(context_, table, *statement_.where, partitions));
    const int64_t target_bytes = TargetFileBytes(table.metadata().configuration);
    considered_ = partitions_ = 0;
    std::vector<std::vector<AddFile>> groups;
    for (auto& [values, files] : partitions) {
      considered_ += std::ssize(files);
      const size_t before = groups.size();
      if (!clustering_.empty() && !statement_.is_full) KeepFilesToCluster(files, target_bytes);
      if (order_.empty()) {
        groups.append_range(PackSmallFiles(std::move(files), target_bytes));
      } else if (!files.empty()) {
        groups.push_back(std::move(files));
      }
      partitions_ += groups.size() > before ? 1 : 0;
    }
    return groups;
  }

  // One partition after another, as each sort uses all cores.
  Status ZOrder(const Snapshot& table, const std::vector<std::vector<AddFile>>& groups, NewFiles& output) const {
    const auto plan = [&](const std::vector<AddFile>& files) {
      return PlanZOrder(context_.planning, context_.source, table, files, order_);
    };
    // Reports a wrong column even if there are no files.
    TRY(plan({}));
    for (const std::vector<AddFile>& files : groups) {
      const BoundQuery ordered = TRY(plan(files));
      TRY(output.Write(1, [&](size_t, const BatchConsumer& sink) { return Drain(context_.engine, ordered, sink); }));
    }
    return {};
  }

  const CommandContext& context_;
  const OptimizeStatement& statement_;
  std::vector<ColumnPath> clustering_;
  std::vector<QualifiedName> order_;
  std::vector<AddFile> added_;
  std::vector<AddFile> removed_;
  int64_t partitions_ = 0;
  int64_t considered_ = 0;
};

// A streaming table's definition goes back with its rows, as its positions and state belong to that definition.
Status CheckRestorable(const CommandContext& context, const QualifiedName& name, const Metadata& now,
                       const Metadata& then) {
  if (RefreshedKindOf(now) != RefreshedKind::kStreamingTable || RefreshedKindOf(then) != RefreshedKindOf(now)) {
    TRY(RefuseIfRefreshed(context, name, now, "RESTORE"));
    return RefuseIfRefreshed(context, name, then, "RESTORE");
  }
  // Its query runs with the rights of the table's present owner.
  TRY(context.ResolveTable(name, Use::kOwn));
  return {};
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const OptimizeStatement& statement) {
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kWrite));
  Optimizer optimizer(context, statement);
  TRY(CommitAttempt(context, table.snapshot, std::bind_front(&Optimizer::Try, &optimizer)));
  StructBuilder row;
  row.Add("path", kString, table.location);
  row.Add("metrics", optimizer.Metrics());
  return CommandResult{row.fields, {row.values}};
}

Result<CommandResult> Run(const CommandContext& context, const RestoreStatement& statement) {
  const OpenedTable table = TRY(OpenTable(context, statement.table.name, Use::kWrite));
  const Snapshot target = TRY(OpenAsOf(context, statement.table, table.snapshot));
  Properties parameters = {{"version", std::to_string(target.version())}};
  if (const std::optional<Expr>& time = statement.table.timestamp) {
    parameters["timestamp"] =
        ValueToText(TRY(Binder(context.planning, context.source).BindConstant(*time, kTimestamp)), kTimestamp);
  }
  const std::vector<AddFile> files = TRY(target.Files());
  CommandResult result;
  const ChangeBuilder restore = [&](const Snapshot& base) -> Result<std::optional<Changes>> {
    TRY(CheckWritable(base));
    TRY(CheckRestorable(context, statement.table.name, base.metadata(), target.metadata()));
    if (TRY(EarliestPresence(context.env, base.location(), kVacuumPresence))) {
      return Fail("DELTA_CONCURRENT_DELETE_READ", "A VACUUM is deleting old files of {}. Try again when it is done.",
                  table.shown);
    }
    Changes changes = TRY(RestorationOf(base, target));
    int64_t removed_bytes = 0;
    for (const RemoveFile& file : changes.removes) removed_bytes += file.size.value_or(0);
    result = Counts({{"table_size_after_restore", TotalBytes(files)},
                     {"num_of_files_after_restore", std::ssize(files)},
                     {"num_removed_files", std::ssize(changes.removes)},
                     {"num_restored_files", std::ssize(changes.adds)},
                     {"removed_files_size", removed_bytes},
                     {"restored_files_size", TotalBytes(changes.adds)}});
    for (size_t i = 0; const char* name : {"tableSizeAfterRestore", "numOfFilesAfterRestore", "numRemovedFiles",
                                           "numRestoredFiles", "removedFilesSize", "restoredFilesSize"}) {
      changes.metrics[name] = std::to_string(result.rows[0][i++].integer());
    }
    changes.parameters = parameters;
    return changes;
  };
  TRY(CommitToTable(table.snapshot, restore, context.monitor));
  if (RefreshedKindOf(target.metadata()) &&
      !IsDefinedAlike(target.metadata().configuration, table.snapshot.metadata().configuration)) {
    context.monitor.Notice(Format("{} has the definition of version {} again. CREATE OR REFRESH changes it.",
                                  table.shown, target.version()));
  }
  return result;
}

Result<CommandResult> Run(const CommandContext& context, const VacuumStatement& statement) {
  static constexpr double kLongestHours = 1e8;
  const OpenedTable table = TRY(OpenTable(context, statement.table, Use::kWrite));
  const int64_t safe_micros = DeletedFileRetentionMicros(table.snapshot.metadata().configuration);
  const std::optional<int64_t> retention = statement.retain_hours.transform(
      [](double hours) { return static_cast<int64_t>(std::min(hours, kLongestHours) * kMicrosPerHour); });
  if (retention && *retention < safe_micros && context.settings.checks_retention) {
    return Fail(
        "DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT",
        "This is less than the table's retention of {} hours, so it could delete files that running queries, other "
        "engines' writes or a RESTORE need. If you are sure, first SET "
        "spark.databricks.delta.retentionDurationCheck.enabled = false.",
        static_cast<double>(safe_micros) / kMicrosPerHour);
  }
  const std::vector<std::string> paths = TRY(
      Vacuum(table.snapshot, {retention, statement.dry_run, context.resolver.catalog().warehouse()}, context.monitor));
  if (!statement.dry_run) EmptyTrash(context);
  CommandResult result{{{"path", kString}}};
  for (const std::string& path : statement.dry_run ? paths : std::vector{table.location}) result.rows.push_back({path});
  return result;
}

}  // namespace lakeload
