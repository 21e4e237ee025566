#include "commands/ingestion/log_table.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/random.h"
#include "base/text.h"
#include "flow/coordinator.h"
#include "flow/query_batch.h"
#include "flow/state/change_columns.h"
#include "plan/plan_builder.h"
#include "plan/table_source.h"
#include "query/rewrite.h"

namespace lakeload {
namespace {

using enum FeedBatch::Kind;
using Json = nlohmann::json;

// A transaction can have any number of rows, and its merge spills to disk past this.
constexpr int64_t kMergeBytes = 256 << 20;

Result<std::optional<LogPosition>> PositionIn(const std::string& state) {
  return LogPosition::FromJson(Json::parse(state).value("position", Json::object()).dump());
}

bool HasColumnsOf(const Schema& table, const Schema& rows) {
  return std::ranges::equal(table, std::span(rows).first(rows.size() - ChangeFields().size()),
                            [](const Field& one, const Field& other) {
                              return one.name == other.name && one.type.ToSql() == other.type.ToSql();
                            });
}

}  // namespace

Result<FeedTable> LogDestination::Open() {
  opened_ = TRY(FindDestination(context_, pipeline_, table_));
  is_full_ &= opened_.has_value();
  if (is_full_) {
    TRY(CheckMayStartOver(*opened_));
  } else if (opened_) {
    const Snapshot& table = opened_->snapshot;
    position_ = TRY(PositionIn(TRY(Ledger::Open(table)).StateOf(StreamIdOf(table.metadata()))));
    // It has so far been read by queries.
    if (!position_ && !TRY(table.Files()).empty())
      return Fail("STREAM_SOURCE_CHANGED", "The table has so far read no log. Start it over, with FULL.");
  }
  const TableOptions& options = table_.options;
  FeedTable wanted{NameKey(table_.destination), table_.source.name, options.selection, options.filter, position_};
  // The old rows stay until all new ones are there.
  if (!is_full_) wanted.copy_batch_rows = options.copy_batch_rows;
  if (options.selection.mode != LogMode::kEvents) wanted.find_rows = std::bind_front(&LogDestination::FindRows, this);
  return wanted;
}

Status LogDestination::FindRows(const Schema& columns, std::shared_ptr<const KeySet> wanted,
                                const std::function<Status(BatchPtr)>& consume) const {
  const Snapshot table = TRY(opened_.value().snapshot.Refresh());
  const Schema& held = table.schema();
  if (held.empty()) return {};
  const std::shared_ptr<TableSource> source = TRY(TableSource::Open(table));
  const PlanContext planning = context_.planning.Fresh();
  const BoundQuery rows = ScanOf(planning, source);
  TypedExprs values;
  for (const Field& column : columns) {
    const std::optional<size_t> slot = FindField(held, column.name);
    const bool is_there = slot && held[*slot].type.ToSql() == column.type.ToSql();
    if (values.empty() && is_there && wanted) source->RestrictToKeys(*slot, std::exchange(wanted, nullptr));
    values.push_back(is_there ? rows.columns[*slot].Ref() : Constant({}, column.type));
  }
  PlanBuilder plan(planning, rows.plan);
  if (const std::optional<size_t> end = FindField(held, kEndColumn);
      end && table_.options.selection.mode == LogMode::kHistory)
    plan.Where(Condition("$0 IS NULL", {rows.columns[*end].Ref()}));
  return Drain(context_.engine, plan.Select(std::move(values)), consume);
}

// What follows CREATE FLOW f AS. New rows are only appended, which is several times faster than to apply them.
std::string LogDestination::FlowText(const LogFeed& feed, const FeedBatch& batch) const {
  const LogMode mode = table_.options.selection.mode;
  const std::string& filter = table_.options.filter;
  // A condition may end in a comment.
  const std::string passes = Format("coalesce({}\n, false)", filter);
  if (mode == LogMode::kEvents) {
    return "INSERT INTO t BY NAME SELECT * FROM changes()" +
           (filter.empty() ? "" : " WHERE _change_type IN ('delete', 'truncate') OR " + passes);
  }
  const std::string columns = Format("* EXCEPT ({})", NameList(FieldNames(ChangeFields())));
  const std::string rows = filter.empty() ? "changes()" : "changes() WHERE " + passes;
  const bool keeps_history = mode == LogMode::kHistory;
  if (batch.kind == kNewRows || (batch.kind == kAllRows && !keeps_history && feed.HasUniqueKeys(batch.table))) {
    const std::string bounds =
        Format(", timestamp_micros(_sequence) AS {}, CAST(NULL AS TIMESTAMP) AS {}", kStartColumn, kEndColumn);
    return Format("INSERT INTO t BY NAME SELECT {}{} FROM {}", columns, keeps_history ? bounds : "", rows);
  }
  const std::string keys = NameList(feed.KeysOf(batch.table));
  const std::string changes =
      batch.kind == kAllRows
          ? Format("SNAPSHOT (SELECT * FROM {}) KEYS ({})", rows, keys)
          : Format("changes() KEYS ({}) APPLY AS DELETE WHEN _change_type = 'delete' {} SEQUENCE BY {}", keys,
                   filter.empty() ? "" : "OR NOT " + passes,
                   keeps_history ? "timestamp_micros(_sequence)" : "_sequence");
  return Format("AUTO CDC INTO t FROM {} COLUMNS {} STORED AS SCD TYPE {}", changes, columns, keeps_history ? 2 : 1);
}

Result<Flow> LogDestination::FlowOf(const LogFeed& feed, const FeedBatch& batch) {
  if (!opened_) {
    TRY(DefineDestination(context_, pipeline_, table_, /*is_full=*/false, counts_));
    opened_ = TRY(OpenTable(context_, {table_.destination}, Use::kOwn));
  }
  const Snapshot& table = opened_->snapshot = TRY(opened_->snapshot.Refresh());
  Flow flow{.id = StreamIdOf(table.metadata()), .merge_schema = true, .counts = &counts_, .table_name = opened_->shown};
  if (batch.kind == kPosition) return flow;
  const ParsedStatement parsed = TRY(ScriptParser("CREATE FLOW f AS " + FlowText(feed, batch)).Next()).value();
  const FlowDefinition& own = std::get<CreateFlowStatement>(parsed.statement).flow;
  flow.source = parsed.source;
  flow.query = own.query;
  flow.changes = own.changes;
  const bool is_replica = table_.options.selection.mode == LogMode::kReplica;
  if (batch.replaces_rows || (batch.kind == kAllRows && is_replica)) TRY(CheckRemovable(table, "A copy of the source"));
  if (is_full_ || (batch.kind == kAllRows && is_replica && !HasColumnsOf(table.schema(), batch.rows->schema()))) {
    flow.id = NewUuid();
    flow.starts_over = TRY(WithColumns(table.metadata(), {}, {}, context_.env.clock));
    flow.starts_over->configuration[std::string(kStreamIdProperty)] = flow.id;
  }
  return flow;
}

Status LogDestination::Commit(const LogFeed& feed, const FeedBatch& batch) {
  const Flow flow = TRY(FlowOf(feed, batch));
  TRY(Run(*context_.engine.WithMemoryLimit(kMergeBytes), flow, batch));
  position_ = batch.position;
  is_full_ = false;
  return {};
}

Status LogDestination::Run(Engine& engine, const Flow& flow, const FeedBatch& batch) const {
  const std::string origin = Format("ChangeLog[{}]", SpellName(table_.source.name));
  QueryBatch written;
  const BatchWriter write = [&](const BatchTarget& target) -> Result<std::optional<BatchOutput>> {
    if (!flow.starts_over && TRY(PositionIn(target.state)) != position_)
      return Fail(kRedefined, "Another process has just changed the table. Refresh again.");
    BatchOutput output{.metadata = target.metadata};
    if (flow.query) {
      const PlanContext planning = FlowContext{context_.planning, engine, flow}.BatchPlanning();
      planning.shared->own_functions["changes"] = batch.rows;
      const BoundQuery query = TRY(Binder(planning, flow.source).BindQuery(*flow.query));
      output = TRY(written.Write({planning, engine, flow}, target, query, {.reject_path = origin}));
    }
    if (flow.changes && flow.changes->is_snapshot)
      output.snapshot_version = Constant(batch.position.sequence, TypeKind::kTimestamp);
    output.is_in_order = true;
    output.replaces_rows = batch.replaces_rows || (batch.kind == kAllRows && !flow.changes);
    output.state = Json{{"position", Json::parse(batch.position.ToJson())}}.dump();
    output.progress.source = origin;
    return output;
  };
  const BatchResult result = TRY(RunBatch({context_.planning, engine, flow}, opened_.value().snapshot, write));
  NoticeRejects(context_.monitor, result.progress.rejected_rows, {origin});
  return {};
}

}  // namespace lakeload
