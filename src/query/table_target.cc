#include "query/table_target.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "delta/properties.h"
#include "delta/schema/schema_json.h"
#include "plan/changes/table_rules.h"
#include "sql/flows.h"
#include "table/identity.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

int64_t FirstFailure(const arrow::BooleanArray& holds) {
  int64_t row = 0;
  while (holds.IsValid(row) && holds.Value(row)) ++row;
  return row;
}

struct TableChecks {
  std::vector<BoundColumn> columns;
  std::vector<CheckConstraint> constraints;
  TimeZone zone;
  // Of expectations: the first that drops a row, and the first that fails the update.
  size_t first_dropping = 0;
  size_t first_failing = 0;

  [[nodiscard]] Result<std::shared_ptr<Projector>> NewProjector(Engine& engine) const {
    TypedExprs conditions;
    for (const CheckConstraint& constraint : constraints) conditions.push_back(constraint.condition);
    return engine.NewProjector(columns, conditions);
  }

  [[nodiscard]] std::string Violation(const CheckConstraint& constraint, const arrow::RecordBatch& batch,
                                      int64_t row) const {
    std::vector<std::string> values;
    for (const size_t column : constraint.columns) {
      const Value value = ValueAt(*batch.column(static_cast<int>(column)), row);
      values.push_back(Format("{} = {}", QuoteName(columns[column].name),
                              value.is_null() ? "NULL" : Quoted(ValueToText(value, columns[column].type, zone))));
    }
    return Format("{} ({}) is not met by a row{}{}", QuoteName(constraint.name), constraint.sql,
                  values.empty() ? "" : " with ", Join(values, ", "));
  }

  Status Check(Projector& projector, const BatchPtr& batch, int64_t& failed_row) const {
    const std::vector<ArrayPtr> outcomes = TRY(projector.Project(batch, failed_row));
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const auto& holds = static_cast<const arrow::BooleanArray&>(*outcomes[i]);
      if (holds.true_count() == holds.length()) continue;
      failed_row = FirstFailure(holds);
      return Fail({"DELTA_VIOLATE_CONSTRAINT_WITH_VALUES", ErrorKind::kCheckViolated}, "The CHECK constraint {}.",
                  Violation(constraints[i], *batch, failed_row));
    }
    return {};
  }

  Status Expect(Projector& projector, const BatchPtr& batch, ExpectationCounts& counts,
                const std::function<Status(int64_t, const std::string&)>& drop, int64_t& failed_row) const {
    const std::vector<ArrayPtr> outcomes = TRY(projector.Project(batch, failed_row));
    counts.checked += batch->num_rows();
    std::map<int64_t, std::string> reasons;
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const auto& holds = static_cast<const arrow::BooleanArray&>(*outcomes[i]);
      const int64_t failures = holds.length() - holds.true_count();
      counts.failed[constraints[i].name] += failures;
      if (failures == 0 || i < first_dropping) continue;
      for (int64_t row = 0; row < holds.length(); ++row) {
        if (holds.IsValid(row) && holds.Value(row)) continue;
        if (i >= first_failing) {
          failed_row = row;
          return Fail("EXPECTATION_VIOLATION", "The expectation {}. Mend the source, or write ON VIOLATION DROP ROW.",
                      Violation(constraints[i], *batch, row));
        }
        std::string& reason = reasons[row];
        reason += Format("{}The expectation {}.", reason.empty() ? "" : " ", Violation(constraints[i], *batch, row));
      }
    }
    counts.dropped += std::ssize(reasons);
    for (const auto& [row, reason] : reasons) TRY(drop(row, reason));
    return {};
  }
};

struct ComputedColumns {
  std::vector<BoundColumn> columns;
  std::map<size_t, std::shared_ptr<IdentitySequence>> identities;
  // Their SQL.
  std::map<size_t, std::string> generated;
  // For each generated column its value, and whether the row's own, if it has one, is the same.
  TypedExprs exprs;

  Status Add(const PlanContext& context, size_t slot, const Field& field) {
    if (const auto identity = IdentityOf(field))
      identities[slot] = std::make_shared<IdentitySequence>(field, *identity);
    const std::optional<std::string> sql = GenerationOf(field);
    if (!sql) return {};
    generated[slot] = *sql;
    const TypedExpr given = columns[slot].Ref();
    const TypedExpr value = TRY(BindGeneration(context, field, columns));
    const TypedExpr agrees = TRY(BindOperator("<=>", {given, value}, context.session));
    exprs.insert(exprs.end(), {value, Form(TypeKind::kBoolean, "($0 IS NULL OR $1)", {given, agrees})});
    return {};
  }

  // `projector` is null without generated columns.
  Result<BatchPtr> Fill(Projector* projector, BatchPtr batch, int64_t& failed_row) const {
    if (batch->num_rows() == 0) return batch;
    arrow::ArrayVector arrays = batch->columns();
    for (const auto& [slot, identity] : identities) arrays[slot] = TRY(identity->Fill(arrays[slot]));
    batch = arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), arrays);
    if (projector == nullptr) return batch;
    const std::vector<ArrayPtr> results = TRY(projector->Project(batch, failed_row));
    auto next = results.begin();
    for (const auto& [slot, sql] : generated) {
      arrays[slot] = *next++;
      const auto& agrees = static_cast<const arrow::BooleanArray&>(**next++);
      if (agrees.true_count() == agrees.length()) continue;
      failed_row = FirstFailure(agrees);
      return Fail({"DELTA_VIOLATE_CONSTRAINT_WITH_VALUES", ErrorKind::kCheckViolated},
                  "The column {} is generated as {}, but a row has another value for it. Leave the column out.",
                  QuoteName(columns[slot].name), sql);
    }
    return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(arrays));
  }
};

Status AddComputedColumns(const PlanContext& context, Engine& engine, const std::vector<BoundColumn>& columns,
                          TableTarget& target) {
  if (std::ranges::none_of(target.schema, IsComputed)) return {};
  const auto computed = std::make_shared<ComputedColumns>(ComputedColumns{columns});
  for (size_t slot = 0; slot < columns.size(); ++slot) TRY(computed->Add(context, slot, target.schema[slot]));
  for (const auto& [slot, identity] : computed->identities) target.identities.push_back(identity);
  target.new_fill = [computed, &engine]() -> Result<BatchFill> {
    std::shared_ptr<Projector> projector;
    if (!computed->exprs.empty()) projector = TRY(engine.NewProjector(computed->columns, computed->exprs));
    return [computed, projector](BatchPtr batch, int64_t& failed_row) {
      return computed->Fill(projector.get(), std::move(batch), failed_row);
    };
  };
  return {};
}

}  // namespace

Result<TableTarget> MakeTarget(const PlanContext& context, Engine& engine, const std::string& location,
                               const Metadata& metadata, bool with_expectations) {
  TableTarget target{location, TRY(SchemaFromJson(metadata.schema_json)), metadata.partition_columns,
                     metadata.configuration};
  const auto checks = std::make_shared<TableChecks>(TableChecks{.zone = context.session.zone});
  for (const Field& field : target.schema) checks->columns.push_back({field.name, field.type, context.NewColumn()});
  const auto expected = std::make_shared<TableChecks>(*checks);
  for (const std::string_view prefix : kExpectationPrefixes) {
    expected->first_dropping = std::exchange(expected->first_failing, expected->constraints.size());
    // Without columns there is nothing to bind them to yet.
    if (target.schema.empty() || !with_expectations) continue;
    expected->constraints.append_range(TRY(BindConstraints(context, target.properties, prefix, expected->columns)));
  }
  // A delete or truncate of AUTO CDC need not have the values that the conditions are about.
  if (const std::optional<size_t> slot = FindField(target.schema, kOperationColumn)) {
    for (CheckConstraint& each : expected->constraints)
      each.condition = Form(TypeKind::kBoolean, "CASE WHEN $0 = 0 THEN $1 ELSE true END",
                            {expected->columns[*slot].Ref(), each.condition});
  }
  if (!expected->constraints.empty()) {
    target.new_expectations = [expected, &engine]() -> Result<BatchExpectations> {
      const std::shared_ptr<Projector> projector = TRY(expected->NewProjector(engine));
      return [expected, projector](const BatchPtr& batch, auto&&... results) {
        return expected->Expect(*projector, batch, results...);
      };
    };
  }
  checks->constraints = TRY(BindConstraints(context, target.properties, kConstraintPrefix, checks->columns));
  checks->constraints.append_range(TRY(BindConstraints(context, InvariantsOf(target.schema), "", checks->columns)));
  TRY(AddComputedColumns(context, engine, checks->columns, target));
  if (checks->constraints.empty()) return target;
  target.new_check = [checks, &engine]() -> Result<BatchCheck> {
    const std::shared_ptr<Projector> projector = TRY(checks->NewProjector(engine));
    return [checks, projector](const BatchPtr& batch, int64_t& failed_row) {
      return checks->Check(*projector, batch, failed_row);
    };
  };
  return target;
}

}  // namespace lakeload
