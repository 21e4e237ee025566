#include "flow/batch_flows.h"

#include <nlohmann/json.hpp>

#include "flow/coordinator.h"
#include "flow/query_batch.h"
#include "lakeload/quoting.h"
#include "sql/parser.h"
#include "types/cast.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

// One row, whose columns say which state of the source a snapshot has.
struct Version {
  Schema schema;
  std::vector<Row> rows;

  static Result<Version> FromJson(const Json& stored) {
    Version version{.rows = {Row()}};
    for (const Json& column : stored) {
      const DataType& type =
          version.schema.emplace_back(column.at("name"), TRY(ParseDataType(column.at("type").get<std::string>()))).type;
      version.rows[0].push_back(TRY(CastValue(column.at("text").get<std::string>(), TypeKind::kString, type)));
    }
    return version;
  }

  [[nodiscard]] Json ToJson() const {
    Json stored = Json::array();
    for (size_t i = 0; i < schema.size(); ++i)
      stored.push_back({{"name", schema[i].name},
                        {"type", schema[i].type.ToSql()},
                        {"text", ValueToText(rows[0][i], schema[i].type)}});
    return stored;
  }

  [[nodiscard]] TypedExpr AsSequence() const {
    return schema.size() == 1 ? Constant(rows[0][0], schema[0].type)
                              : Constant(Value(rows[0]), DataType::Struct(schema));
  }

  [[nodiscard]] Result<std::shared_ptr<RowSource>> AsSource() const {
    return SourceOfBatches(schema, {TRY(BatchFromRows(schema, rows))});
  }
};

// Before the first snapshot, last_snapshot_version() has no row. The query may still name its columns, which are its
// own.
Version NoVersion(const Query& query) {
  if (const auto* inner = std::get_if<QueryPtr>(&query.body)) return NoVersion(**inner);
  Version none;
  const auto* select = std::get_if<SelectBlock>(&query.body);
  for (const SelectItem& item : select != nullptr ? std::span(select->items) : std::span<const SelectItem>()) {
    if (!item.aliases.empty() || item.expr.kind == ExprKind::kColumn)
      none.schema.push_back({item.aliases.empty() ? item.expr.path.back() : item.aliases[0].text});
  }
  return none;
}

// Without rows if there is no later one.
Result<Version> NextVersion(const PlanContext& planning, const Flow& flow, const Json& state) {
  const QueryPtr& query = flow.changes->version_query;
  const Version last =
      state.contains("version") ? TRY(Version::FromJson(state["version"])) : (query ? NoVersion(*query) : Version());
  if (!query) {
    const bool has_time = !last.rows.empty() && last.schema[0].type.IsTimestamp();
    return Version{{{"version", TypeKind::kTimestamp}},
                   {{std::max(planning.session.now_micros, has_time ? last.rows[0][0].integer() + 1 : 0)}}};
  }
  planning.shared->own_functions["last_snapshot_version"] = TRY(last.AsSource());
  BoundQuery bound = TRY(Binder(planning, flow.source).BindQuery(*query));
  bound.plan = MakePlan(PlanNode::Sort{.limit = 2}, {bound.plan});
  Version next{bound.ToSchema(), TRY(planning.run(bound))};
  // What min() gives where there is nothing left.
  std::erase_if(next.rows, [](const Row& row) { return std::ranges::all_of(row, &Value::is_null); });
  const auto is_unfit = [](const Field& column) {
    return column.type.IsNested() || column.type.Is(TypeKind::kBinary) || column.type.Is(TypeKind::kVariant);
  };
  if (next.rows.size() > 1 || (!next.rows.empty() && std::ranges::any_of(next.rows[0], &Value::is_null)) ||
      std::ranges::any_of(next.schema, is_unfit))
    return flow.source.FailAt(query->span, "INVALID_AUTO_CDC",
                              "WITH VERSION must give one row of numbers, texts or times, or none.");
  if (!next.rows.empty() && !last.rows.empty() && next.rows[0] <= last.rows[0]) next.rows.clear();
  return next;
}

Result<BatchOutput> WriteRows(const FlowContext& context, const BatchTarget& target, QueryBatch& batch,
                              bool rejects_misfits) {
  const Flow& flow = context.flow;
  const BoundQuery query = TRY(Binder(context.planning, flow.source).BindQuery(*flow.query));
  if (context.planning.shared->has_stream)
    return flow.source.FailAt(flow.query->span, "UNSUPPORTED_FEATURE.STREAMING_QUERY",
                              "A snapshot is all of its source. Leave STREAM out.");
  const std::string origin = Format("Flow[{}]", flow.name);
  BatchOutput output =
      TRY(batch.Write(context, target, query, {.rejects_misfits = rejects_misfits, .reject_path = origin}));
  output.progress.source = origin;
  return output;
}

// False if there was nothing to commit.
Result<bool> Commit(const PlanContext& context, Engine& engine, const Snapshot& table, Flow& flow,
                    const BatchWriter& write) {
  bool has_rows = false;
  const BatchResult result = TRY(RunBatch({context, engine, flow}, TRY(table.Refresh()),
                                          [&](const BatchTarget& target) -> Result<std::optional<BatchOutput>> {
                                            std::optional<BatchOutput> output = TRY(write(target));
                                            has_rows = output.has_value();
                                            return output || !flow.starts_over
                                                       ? output
                                                       : BatchOutput{.metadata = target.metadata, .is_counted = false};
                                          }));
  flow.starts_over.reset();
  NoticeRejects(context.monitor, result.progress.rejected_rows, {result.progress.source});
  if (result.is_counted && flow.listener.on_progress) flow.listener.on_progress(result.progress);
  return has_rows;
}

}  // namespace

Status RunOnce(const PlanContext& context, Engine& engine, const Snapshot& table, Flow flow) {
  QueryBatch batch;
  TRY(Commit(context, engine, table, flow, [&](const BatchTarget& target) -> Result<std::optional<BatchOutput>> {
    if (!flow.query || Json::parse(target.state).value("batches", 0) > 0) return std::nullopt;
    return WriteRows({context.Fresh(), engine, flow}, target, batch, /*rejects_misfits=*/true);
  }));
  return {};
}

Status RunSnapshots(const PlanContext& context, Engine& engine, const Snapshot& table, Flow flow) {
  QueryBatch batch;
  const BatchWriter write = [&](const BatchTarget& target) -> Result<std::optional<BatchOutput>> {
    const PlanContext planning = FlowContext{context, engine, flow}.BatchPlanning();
    const Version version = TRY(NextVersion(planning, flow, Json::parse(target.state)));
    if (version.rows.empty()) return std::nullopt;
    planning.shared->own_functions["current_snapshot_version"] = TRY(version.AsSource());
    // A row that was rejected would count as deleted.
    BatchOutput output = TRY(WriteRows({planning, engine, flow}, target, batch, /*rejects_misfits=*/false));
    output.snapshot_version = version.AsSequence();
    output.state = Json{{"version", version.ToJson()}}.dump();
    output.metrics["snapshotVersion"] = ValueToText(output.snapshot_version->value, output.snapshot_version->type);
    output.advances = flow.changes->version_query || flow.starts_over || Json::parse(target.state).empty();
    output.may_repeat_rows = true;
    return output;
  };
  while (TRY(Commit(context, engine, table, flow, write)) && flow.changes->version_query)
    TRY(context.monitor.CheckCancelled());
  return {};
}

Result<std::optional<std::string>> LastSnapshotVersion(const Snapshot& table, const std::string& flow_id) {
  const Json state = Json::parse(TRY(Ledger::Open(table)).StateOf(flow_id));
  if (!state.contains("version")) return std::nullopt;
  const Version last = TRY(Version::FromJson(state["version"]));
  const DataType& type = last.schema[0].type;
  return Format("CAST({} AS {})",
                QuoteString(ValueToText(last.rows[0][0], type) + (type.Is(TypeKind::kTimestamp) ? "Z" : "")),
                type.ToSql());
}

}  // namespace lakeload
