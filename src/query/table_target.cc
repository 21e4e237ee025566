#include "query/table_target.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "delta/properties.h"
#include "delta/schema_json.h"
#include "plan/table_rules.h"
#include "types/value_text.h"

namespace lakeload {
namespace {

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
      failed_row = 0;
      while (holds.IsValid(failed_row) && holds.Value(failed_row)) ++failed_row;
      return Fail("DELTA_VIOLATE_CONSTRAINT_WITH_VALUES", "The CHECK constraint {}.",
                  Violation(constraints[i], *batch, failed_row));
    }
    return {};
  }

  Status Expect(Projector& projector, const BatchPtr& batch, ExpectationCounts& counts, std::vector<bool>& drops,
                int64_t& failed_row) const {
    const std::vector<ArrayPtr> outcomes = TRY(projector.Project(batch, failed_row));
    counts.checked += batch->num_rows();
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const auto& holds = static_cast<const arrow::BooleanArray&>(*outcomes[i]);
      const int64_t failures = holds.length() - holds.true_count();
      counts.failed[constraints[i].name] += failures;
      if (failures == 0 || i < first_dropping) continue;
      drops.resize(holds.length());
      for (int64_t row = 0; row < holds.length(); ++row) {
        if (holds.IsValid(row) && holds.Value(row)) continue;
        if (i >= first_failing) {
          failed_row = row;
          return Fail("EXPECTATION_VIOLATION", "The expectation {}. Mend the source, or write ON VIOLATION DROP ROW.",
                      Violation(constraints[i], *batch, row));
        }
        counts.dropped += drops[row] ? 0 : 1;
        drops[row] = true;
      }
    }
    return {};
  }
};

}  // namespace

Result<TableTarget> MakeTarget(const PlanContext& context, Engine& engine, const std::string& location,
                               const Metadata& metadata) {
  TableTarget target{location, TRY(SchemaFromJson(metadata.schema_json)), metadata.partition_columns,
                     metadata.configuration};
  const auto checks = std::make_shared<TableChecks>(TableChecks{.zone = context.session.zone});
  for (const Field& field : target.schema) checks->columns.push_back({field.name, field.type, context.NewColumn()});
  const auto expected = std::make_shared<TableChecks>(*checks);
  for (const std::string_view prefix : kExpectationPrefixes) {
    expected->first_dropping = std::exchange(expected->first_failing, expected->constraints.size());
    // Without columns there is nothing to bind them to yet.
    if (target.schema.empty()) continue;
    expected->constraints.append_range(TRY(BindConstraints(context, target.properties, prefix, expected->columns)));
  }
  if (!expected->constraints.empty()) {
    target.new_expectations = [expected, &engine]() -> Result<BatchExpectations> {
      const std::shared_ptr<Projector> projector = TRY(expected->NewProjector(engine));
      return [expected, projector](const BatchPtr& batch, auto&... results) {
        return expected->Expect(*projector, batch, results...);
      };
    };
  }
  checks->constraints = TRY(BindConstraints(context, target.properties, kConstraintPrefix, checks->columns));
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
