#include "flow/query_batch.h"

#include <ranges>

#include "base/text.h"
#include "base/threads.h"
#include "delta/schema/schema_json.h"
#include "flow/schema_evolution.h"
#include "plan/changes/table_rules.h"
#include "plan/row_function.h"
#include "query/rewrite.h"
#include "query/table_target.h"
#include "types/merge.h"
#include "types/type_change.h"

namespace lakeload {
namespace {

// A query may still give a column the type that it had before ALTER COLUMN, and a source may have widened a column of
// numbers. Such values are changed to the table's type, and it is an error if that would lose anything.
TypedExpr InAlteredType(const BoundColumn& column, const Schema& table, const Properties& properties, bool converts,
                        const TimeZone& zone) {
  const std::optional<size_t> slot = FindField(table, column.name);
  if (!slot) return column.Ref();
  const DataType& held = table[*slot].type;
  const bool is_widened = (held.IsIntegral() && column.type.IsIntegral()) ||
                          (held.Is(TypeKind::kDecimal) && column.type.Is(TypeKind::kDecimal));
  if ((!is_widened || converts) && !properties.contains(AlteredFromProperty(column.name))) return column.Ref();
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

// Fills in the plan, and gives the query whose columns are its inputs.
Result<BoundQuery> PlanWrite(const FlowContext& context, const Metadata& metadata, const BoundQuery& query,
                             WritePlan& plan) {
  const PlanContext& planning = context.planning;
  const bool converts = context.flow.converts;
  plan.schema = TRY(SchemaFromJson(metadata.schema_json));
  plan.zone = planning.session.zone;
  TypedExprs values;
  for (const BoundColumn& column : query.columns)
    values.push_back(InAlteredType(column, plan.schema, metadata.configuration, converts, plan.zone));
  BoundQuery rows = Projected(planning, query.plan, std::move(values), FieldNames(query.ToSchema()));
  plan.inputs = rows.columns;

  SchemaEvolution evolution(plan.schema, {.may_grow = context.flow.merge_schema || plan.schema.empty()});
  std::map<size_t, TypedExpr> outputs;
  for (const auto& [input, shown, origin] :
       std::views::zip(plan.inputs, AsNullable(rows.ToSchema()), OriginsOf(query))) {
    const size_t slot = TRY(evolution.Take(input.name));
    TRY(evolution.Grow(slot, VoidAsString(shown.type)));
    const Field& column = plan.schema[slot];
    if (!converts && MergeTypes(column.type, shown.type) != column.type) {
      return Fail(
          "DELTA_FAILED_TO_MERGE_FIELDS",
          "The column {0} is {1} in the table, but {2} in the query. Cast it, change the table with ALTER TABLE "
          "... ALTER COLUMN {0} TYPE {2}, or start the table over, as REFRESH ... FULL does.",
          QuoteName(input.name), column.type.ToSql(), shown.type.ToSql());
    }
    plan.given[slot] = origin;
    const TypedExpr stored = TRY(StoreAs(planning, input.Ref(), column, /*by_name=*/true));
    outputs[slot] = input.Ref();
    if (stored.kind == TypedKind::kNative) plan.conversions[slot] = stored;
  }
  for (size_t slot = 0; slot < plan.schema.size(); ++slot)
    plan.outputs.push_back(outputs.contains(slot) ? outputs[slot] : TRY(DefaultOf(planning, plan.schema[slot])));
  return rows;
}

}  // namespace

std::string AlteredFromProperty(std::string_view column) {
  return Format("lakeload.definition.alteredFrom.{}", ToLower(column));
}

Result<BatchOutput> QueryBatch::Write(const FlowContext& context, const BatchTarget& target, const BoundQuery& query,
                                      WritePlan plan) {
  const PlanContext& planning = context.planning;
  Transaction::Files& owner = files_.emplace(target.transaction);
  const BoundQuery rows = TRY(PlanWrite(context, target.metadata, query, plan));
  BatchOutput output{.metadata = TRY(EvolvedMetadata(target.metadata, plan.schema, target.partition_by,
                                                     /*widens=*/false, planning.env.clock)),
                     .given = plan.given};
  const TableTarget table = TRY(
      MakeTarget(planning, context.engine, target.transaction.location(), output.metadata, /*with_expectations=*/true));
  const auto run_task = [&](const QueryDrain& drain) -> Result<TaskOutput> {
    TaskWriter writer(planning.env, plan, table);
    TRY(writer.Open(context.engine));
    TRY(drain([&](const BatchPtr& batch) {
      int64_t failed_row = -1;
      return planning.monitor.CheckCancelled().and_then([&] { return writer.Write(batch, failed_row); });
    }));
    return writer.Finish();
  };
  TRY(DrainInParallel(context.engine, rows, [&](size_t threads, const QueryDrain& drain) -> Status {
    std::vector<Result<TaskOutput>> tasks(threads);
    ParallelFor(threads, [&](size_t i) {
      tasks[i] = Catching("INTERNAL_ERROR", "Writing failed", [&] { return run_task(drain); });
    });
    for (const Result<TaskOutput>& task : tasks) output.written.Add(task.value_or(TaskOutput()));
    output.written.HandTo(owner, table.location);
    const auto failed = std::ranges::find(tasks, false, &Result<TaskOutput>::has_value);
    return failed == tasks.end() ? Status() : Failure(failed->error());
  }));
  output.metadata = TRY(table.WithIdentitiesUsed(std::move(output.metadata)));
  return output;
}

}  // namespace lakeload
