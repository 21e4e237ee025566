#include <algorithm>

#include "base/text.h"
#include "plan/changes/change_plan.h"
#include "plan/changes/table_rules.h"

namespace lakeload {
namespace {

class InsertPlanner {
 public:
  InsertPlanner(const ChangedTable& table, const InsertStatement& statement)
      : table_(table), statement_(statement), schema_(table.snapshot.schema()), fixed_(schema_.size()) {}

  Result<ChangePlan> Plan() {
    TRY(BindPartition());
    const Query& query = *statement_.query;
    const auto* values = std::get_if<ValuesBlock>(&query.body);
    const bool is_bare = query.with.empty() && query.order_by.empty() && !query.limit && !query.offset;
    BoundQuery rows = TRY(values != nullptr && is_bare && !statement_.by_name ? FromValues(*values) : FromQuery());

    ChangePlan plan;
    if (statement_.replace_where) {
      const auto condition = [&](std::span<const BoundColumn> columns) {
        return binder_.BindCondition(*statement_.replace_where, columns);
      };
      plan = TRY(PlanDeletion(table_, condition));
      for (BoundColumn& column : rows.columns) column.qualifier = table_.qualifier;
      TypedExpr guard =
          Form(TypeKind::kBoolean,
               "CASE WHEN $0 THEN true ELSE error('[DELTA_REPLACE_WHERE_MISMATCH] A new row does not meet "
               "the condition of REPLACE WHERE.') END",
               {TRY(condition(rows.columns))});
      rows.plan = MakePlan(PlanNode::Filter{std::move(guard)}, {rows.plan});
    } else if (statement_.overwrite && std::ranges::any_of(fixed_, &std::optional<TypedExpr>::has_value)) {
      plan = TRY(PlanDeletion(table_, [&](std::span<const BoundColumn> columns) { return InPartition(columns); }));
    } else if (statement_.overwrite) {
      plan.replaces = ChangePlan::Replaces::kAll;
    }
    plan.inserts = std::move(rows);
    return plan;
  }

 private:
  Status BindPartition() {
    for (const auto& [name, value] : statement_.partition) {
      const size_t column = TRY(FieldNamed(source_, schema_, name.text, name.span));
      if (!std::ranges::contains(table_.snapshot.metadata().partition_columns, schema_[column].name)) {
        return source_.FailAt(name.span, "NON_PARTITION_COLUMN", "The table is not partitioned by {}.",
                              QuoteName(name.text));
      }
      if (fixed_[column]) return GivenTwice(name);
      if (!value) continue;
      const TypedExpr bound = TRY(BindValue(table_, *value, {}, schema_[column], /*by_name=*/false));
      Value constant = TRY(source_.At(value->span, Evaluate(table_.context, bound)));
      // That is how Delta stores it.
      if (constant == Value("")) constant = Value();
      fixed_[column] = Constant(std::move(constant), schema_[column].type);
    }
    return {};
  }

  [[nodiscard]] Failure GivenTwice(const Identifier& name) const {
    return source_.FailAt(name.span, "COLUMN_ALREADY_EXISTS", "The column {} gets two values.", QuoteName(name.text));
  }

  [[nodiscard]] Result<TypedExpr> InPartition(std::span<const BoundColumn> columns) const {
    TypedExprs tests = {Constant(true, TypeKind::kBoolean)};
    for (size_t i = 0; i < fixed_.size(); ++i) {
      if (const std::optional<TypedExpr>& value = fixed_[i])
        tests.push_back(TRY(BindOperator("<=>", {columns[i].Ref(), *value}, table_.context.session)));
    }
    return BindOperator("and", std::move(tests), table_.context.session);
  }

  // The table's column for each of the query's.
  [[nodiscard]] Result<std::vector<size_t>> Destinations(std::span<const Identifier> names, size_t width) const {
    std::vector<size_t> columns;
    std::vector<bool> is_given(schema_.size());
    for (const Identifier& name : names) {
      const size_t column = columns.emplace_back(TRY(FieldNamed(source_, schema_, name.text, name.span)));
      if (fixed_[column] || is_given[column]) return GivenTwice(name);
      is_given[column] = true;
    }
    for (size_t i = 0; i < schema_.size() && names.empty(); ++i) {
      if (!fixed_[i]) columns.push_back(i);
    }
    if (width == columns.size()) return columns;
    const bool too_many = width > columns.size();
    return source_.FailAt(
        statement_.query->span,
        too_many ? "INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS"
                 : "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS",
        "There are {} values for {} columns.{}", width, columns.size(),
        too_many || !names.empty() ? "" : " To leave columns out, list the others after the table's name.");
  }

  // What each column gets that is not among `given`.
  [[nodiscard]] Result<TypedExprs> Filling(const std::vector<size_t>& given) const {
    std::vector<bool> is_given(schema_.size());
    for (const size_t column : given) is_given[column] = true;
    TypedExprs row(schema_.size());
    for (size_t i = 0; i < schema_.size(); ++i) {
      if (const std::optional<TypedExpr>& value = fixed_[i]) {
        row[i] = *value;
      } else if (!is_given[i]) {
        row[i] = TRY(DefaultOf(table_.context, schema_[i]));
      }
    }
    return row;
  }

  // Each value goes to its column by itself, so that those of one column need no common type.
  [[nodiscard]] Result<BoundQuery> FromValues(const ValuesBlock& block) const {
    const std::vector<size_t> columns = TRY(Destinations(statement_.columns, block.rows[0].size()));
    const TypedExprs filling = TRY(Filling(columns));
    PlanNode::Values values;
    BoundQuery query;
    for (const Field& field : schema_)
      query.columns.push_back({field.name, field.type, values.columns.emplace_back(table_.context.NewColumn())});
    for (const std::vector<Expr>& given : block.rows) {
      TypedExprs& row = values.rows.emplace_back(filling);
      for (size_t i = 0; i < given.size(); ++i) {
        row[columns[i]] = TRY(BindValue(table_, given[i], {}, schema_[columns[i]], !statement_.columns.empty()));
      }
    }
    query.plan = MakePlan(std::move(values));
    return query;
  }

  [[nodiscard]] Result<BoundQuery> FromQuery() const {
    const SourceSpan span = statement_.query->span;
    const BoundQuery query = TRY(binder_.BindQuery(*statement_.query));
    std::vector<Identifier> names = statement_.columns;
    for (const BoundColumn& column : query.columns) {
      if (statement_.by_name) names.push_back({column.name, span});
    }
    const std::vector<size_t> columns = TRY(Destinations(names, query.columns.size()));
    TypedExprs row = TRY(Filling(columns));
    for (size_t i = 0; i < columns.size(); ++i) {
      row[columns[i]] =
          TRY(source_.At(span, StoreAs(table_.context, query.columns[i].Ref(), schema_[columns[i]], !names.empty())));
    }
    return Projected(table_.context, query.plan, std::move(row), FieldNames(schema_));
  }

  const ChangedTable& table_;
  const InsertStatement& statement_;
  const SqlSource& source_ = table_.source;
  const Binder binder_{table_.context, source_};
  const Schema& schema_;
  // The values in PARTITION (...), for each of the table's columns.
  std::vector<std::optional<TypedExpr>> fixed_;
};

}  // namespace

Result<ChangePlan> PlanChange(const ChangedTable& table, const InsertStatement& statement) {
  return InsertPlanner(table, statement).Plan();
}

}  // namespace lakeload
