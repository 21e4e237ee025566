#include "flow/query_batch.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "delta/features.h"
#include "delta/schema/schema_json.h"
#include "delta/table_changes.h"
#include "flow/evolved_metadata.h"
#include "flow/upsert.h"
#include "ledger/ledger.h"
#include "ledger/upkeep.h"
#include "plan/changes/table_rules.h"
#include "plan/row_function.h"
#include "plan/stream_query.h"
#include "query/table_target.h"
#include "types/merge.h"
#include "types/text/quantity_text.h"
#include "types/type_change.h"

namespace lakeload {
namespace {

Result<Schema> SchemaAfter(Schema schema, const Schema& given, const ColumnPolicy& policy) {
  const bool may_gain = policy.may_gain_columns || schema.empty();
  std::set<std::string> names;
  for (const Field& column : AsNullable(given)) {
    if (!names.insert(ToLower(column.name)).second)
      return Fail("COLUMN_ALREADY_EXISTS", "The query has two columns {}. Rename one with AS.", QuoteName(column.name));
    const std::optional<size_t> slot = FindField(schema, column.name);
    if (!slot && !may_gain) {
      return Fail("DELTA_METADATA_MISMATCH",
                  "The table lacks the query's column {}.{} Leave it out of the query, or {}.", QuoteName(column.name),
                  Suggestion(column.name, FieldNames(schema)),
                  policy.converts ? "add it to the list of columns" : "set the option mergeSchema");
    }
    if (!slot) {
      schema.push_back({column.name, VoidAsString(column.type)});
      continue;
    }
    DataType& type = schema[*slot].type;
    if (may_gain) type = WithNewFields(type, VoidAsString(column.type));
    if (!policy.converts && MergeTypes(type, column.type) != type) {
      return Fail(
          "DELTA_FAILED_TO_MERGE_FIELDS",
          "The column {0} is {1} in the table, but {2} in the query. Cast it, change the table with ALTER TABLE "
          "... ALTER COLUMN {0} TYPE {2}, or start the table over, as REFRESH ... FULL does.",
          QuoteName(column.name), type.ToSql(), column.type.ToSql());
    }
  }
  return schema;
}

// The query may still give a column the type that it had before ALTER COLUMN. Its values then change as the table's
// did. So do those of a source that has widened a column of numbers, for as long as they fit.
TypedExpr InAlteredType(const BoundColumn& column, const Schema& table, const Properties& properties,
                        const ColumnPolicy& policy, const TimeZone& zone) {
  const std::optional<size_t> slot = FindField(table, column.name);
  if (!slot) return column.Ref();
  const DataType& held = table[*slot].type;
  const bool is_widened = (held.IsIntegral() && column.type.IsIntegral()) ||
                          (held.Is(TypeKind::kDecimal) && column.type.Is(TypeKind::kDecimal));
  if ((!is_widened || policy.converts) && !properties.contains(AlteredFromProperty(column.name))) return column.Ref();
  const DataType to = WithNewFields(held, column.type);
  if (MergeTypes(to, column.type) == to || !CanChangeType(column.type, to)) return column.Ref();
  const auto change = [name = QuoteName(column.name)](const Operands& row) -> Result<Value> {
    Result<Value> value = ChangeType(row[0], row.type(0), row.result(), row.zone());
    if (value) return value;
    return Fail(value.error(),
                "In the column {0}, {1}. Cast it in the query, or use ALTER TABLE ... ALTER COLUMN {0} TYPE {2}.", name,
                value.error().message, row.type(0).ToSql());
  };
  return RowByRow(to, {column.Ref()}, zone, {}, Writing(change));
}

// Moves a stream's position and the rows before it into the table, in one commit.
class PositionedBatch {
 public:
  PositionedBatch(const FlowContext& context, const RowsAfter& rows_after)
      : context_(context), request_(context.request), rows_after_(rows_after) {}

  Result<std::optional<StreamProgress>> Commit(const Snapshot& table) {
    const ChangeBuilder build = [&](const Snapshot& base) { return Prepare(base); };
    if (!TRY(CommitOutput(table, build, output_, context_.planning.monitor))) return std::nullopt;
    return progress_;
  }

 private:
  // Called again after each lost race.
  Result<std::optional<Changes>> Prepare(const Snapshot& table) {
    TRY(CheckWritable(table));
    const Metadata& metadata = request_.starts_over ? *request_.starts_over : table.metadata();
    TRY(CheckStillCurrent(request_, table));
    Ledger ledger = TRY(Ledger::Open(table));
    if (request_.starts_over) ledger.StartOver();
    TRY(ledger.CheckKnown(LoadKind::kNewFiles));
    const std::string state = ledger.StateOf(request_.id);
    if (state != written_after_ || table.metadata() != written_for_ || changes_.reads_rows) {
      if (!TRY(Write(table, metadata, nlohmann::json::parse(state)))) return std::nullopt;
      written_after_ = state;
      written_for_ = table.metadata();
    }
    Changes changes = changes_;
    if (request_.starts_over) changes.removes = TRY(RemoveAllFiles(table));
    changes.txns.push_back(TRY(ledger.Record({.states = {{request_.id, next_state_}}}, LoadKind::kNewFiles)));
    return changes;
  }

  // False if there is nothing to commit.
  Result<bool> Write(const Snapshot& table, const Metadata& metadata, nlohmann::json state) {
    output_.reset();
    const std::optional<PositionedRows> next =
        TRY(rows_after_(state.value("position", nlohmann::json::object()).dump()));
    if (!next && !request_.starts_over) return false;
    changes_ = {.metadata = metadata};
    progress_ = next ? next->progress : StreamProgress();
    if (next) {
      TRY(WriteRows(table, metadata, *next));
      const nlohmann::json position = nlohmann::json::parse(next->position);
      if (state["position"] == position && changes_.adds.empty() && !changes_.metadata) return false;
      state["position"] = position;
      if (next->rows_read) progress_.input_rows = *next->rows_read;
    }
    progress_.output_rows =
        ParseCount(changes_.metrics.contains("numOutputRows") ? changes_.metrics["numOutputRows"] : "").value_or(0);
    progress_.batch_id = state.value("batches", int64_t{0});
    state["batches"] = progress_.batch_id + 1;
    next_state_ = state.dump();
    NameAsBatch(changes_, request_.id, progress_.batch_id, request_.starts_over.has_value());
    return true;
  }

  Status WriteRows(const Snapshot& table, const Metadata& metadata, const PositionedRows& next) {
    const ColumnPolicy policy{request_.merge_schema,
                              !request_.merge_schema && metadata.configuration.contains(std::string(kStreamIdProperty)),
                              request_.partition_by};
    const BoundBatch batch = TRY(BindBatch(context_, next.rows));
    std::optional<Upsert> upsert;
    if (!next.keys.empty()) upsert.emplace(context_, batch, *next.rows, next.keys);
    const bool merges = upsert && !request_.starts_over && !TRY(table.Files()).empty();
    std::optional<NewFiles> staged;
    changes_ = TRY(WriteByName(batch.planning, context_.engine, table, metadata,
                               upsert ? TRY(upsert->CheckedQuery()) : batch.query, policy, merges ? staged : output_));
    changes_.reads_rows = upsert.has_value();
    return upsert && merges ? upsert->Merge(table, changes_, output_) : Status();
  }

  const FlowContext& context_;
  const Flow& request_;
  const RowsAfter& rows_after_;
  std::optional<NewFiles> output_;

  // What the output was made from. It holds for as long as these do.
  std::string written_after_;
  Metadata written_for_;
  Changes changes_;
  std::string next_state_;
  StreamProgress progress_;
};

}  // namespace

std::string AlteredFromProperty(std::string_view column) {
  return Format("lakeload.definition.alteredFrom.{}", ToLower(column));
}

Result<Changes> WriteByName(const PlanContext& context, Engine& engine, const Snapshot& table, Metadata metadata,
                            const BoundQuery& query, const ColumnPolicy& policy, std::optional<NewFiles>& output) {
  const Schema held = TRY(SchemaFromJson(metadata.schema_json));
  Schema given;
  TypedExprs values;
  for (const BoundColumn& column : query.columns) {
    values.push_back(InAlteredType(column, held, metadata.configuration, policy, context.session.zone));
    given.push_back({column.name, values.back().type});
  }
  const Schema schema = TRY(SchemaAfter(held, given, policy));
  metadata =
      TRY(EvolvedMetadata(std::move(metadata), schema, policy.partition_by, /*widens=*/false, context.env.clock));
  TypedExprs row;
  for (const Field& column : schema) {
    const std::optional<size_t> from = FindField(given, column.name);
    row.push_back(TRY(from ? StoreAs(context, values[*from], column, /*by_name=*/true) : DefaultOf(context, column)));
  }
  NewFiles& files =
      output.emplace(context.env, TRY(MakeTarget(context, engine, table.location(), metadata)), context.monitor);
  TRY(WriteQuery(engine, Projected(context, query.plan, std::move(row), FieldNames(schema)), files));
  Changes changes{.metrics = WriteMetrics(files.files(), files.rows()), .adds = files.files()};
  changes.metrics.merge(files.expectations().ToMetrics());
  metadata = TRY(files.target().WithIdentitiesUsed(std::move(metadata)));
  if (metadata != table.metadata()) changes.metadata = std::move(metadata);
  return changes;
}

Result<bool> CommitOutput(const Snapshot& table, const ChangeBuilder& build, std::optional<NewFiles>& output,
                          const Monitor& monitor) {
  const Result<std::optional<int64_t>> committed = CommitToTable(table, build, monitor);
  if (output && (committed ? committed->has_value() : committed.error().kind == ErrorKind::kCommitOutcomeUnknown))
    output->Keep();
  return committed.transform([](const std::optional<int64_t>& version) { return version.has_value(); });
}

Result<BoundBatch> BindBatch(const FlowContext& context, const std::shared_ptr<RowSource>& rows) {
  const PlanContext planning = context.BatchPlanning();
  BoundQuery query =
      TRY(BindOverStream(planning, context.request.source, *context.request.query, ScanOf(planning, rows)));
  return BoundBatch{planning, std::move(query)};
}

Result<std::optional<StreamProgress>> CommitRowsAfter(const FlowContext& context, const Snapshot& table,
                                                      const RowsAfter& rows_after) {
  return PositionedBatch(context, rows_after).Commit(table);
}

}  // namespace lakeload
