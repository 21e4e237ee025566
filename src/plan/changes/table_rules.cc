#include "plan/changes/table_rules.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "plan/coercion.h"
#include "plan/row_function.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

bool AnyPart(const TypedExpr& expr, const std::function<bool(const TypedExpr&)>& matches) {
  return matches(expr) || std::ranges::any_of(expr.args, [&](const TypedExpr& arg) { return AnyPart(arg, matches); });
}

Result<TypedExpr> BindDefault(const PlanContext& context, const Field& column, const SqlSource& source) {
  const Expr parsed = TRY(ParseExpression(source));
  TypedExpr value = TRY(Binder(context, source).BindExpr(parsed, {}));
  if (value.Contains(TypedKind::kSubquery)) {
    return Fail("INVALID_DEFAULT_VALUE.SUBQUERY_EXPRESSION", "A default cannot hold a subquery.");
  }
  return AssignTo(std::move(value), column, context.session.zone);
}

Status CheckDependsOnRow(const TypedExpr& expr) {
  if (!AnyPart(expr, [](const TypedExpr& part) { return part.is_volatile || part.kind == TypedKind::kSubquery; }))
    return {};
  return Fail("DELTA_UNSUPPORTED_EXPRESSION_CHECK_CONSTRAINT", "It must depend on the row alone.");
}

Result<TypedExpr> BindCheck(const PlanContext& context, const SqlSource& source, std::span<const BoundColumn> columns) {
  const Expr parsed = TRY(ParseExpression(source));
  TypedExpr condition = TRY(Binder(context, source).BindCondition(parsed, columns));
  TRY(CheckDependsOnRow(condition));
  return condition;
}

// For each child of `to`, the index of the child of `from` that goes there.
std::vector<size_t> ChildOrder(const DataType& from, const DataType& to) {
  std::vector<size_t> by_position(from.children().size());
  std::ranges::iota(by_position, size_t{0});
  std::vector<size_t> by_name;
  for (const Field& child : to.children()) by_name.push_back(FindField(from.children(), child.name).value_or(SIZE_MAX));
  return std::ranges::is_permutation(by_name, by_position) ? by_name : by_position;
}

bool HasShapeOf(const DataType& from, const DataType& to) {
  return from.IsNested() && from.kind() == to.kind() && from.children().size() == to.children().size();
}

DataType Reordered(const DataType& from, const DataType& to) {
  if (!HasShapeOf(from, to)) return from;
  Schema children;
  for (const size_t index : ChildOrder(from, to)) {
    Field child = from.children()[index];
    child.type = Reordered(child.type, to.children()[children.size()].type);
    children.push_back(std::move(child));
  }
  return from.WithChildren(std::move(children));
}

Value Reordered(const Value& value, const DataType& from, const DataType& to) {
  if (value.is_null() || !HasShapeOf(from, to)) return value;
  const std::vector<size_t> order = ChildOrder(from, to);
  Value::Items items;
  for (size_t i = 0; i < value.items().size(); ++i) {
    const size_t child = i % order.size();
    items.push_back(Reordered(value.items()[i - child + order[child]], from.children()[order[child]].type,
                              to.children()[child].type));
  }
  return Value(std::move(items));
}

}  // namespace

Schema AsNullable(Schema fields) {
  for (Field& field : fields) {
    const Schema children = field.type.children();
    field = {field.name, field.type};
    if (field.type.Is(TypeKind::kStruct)) field.type = DataType::Struct(AsNullable(children));
    if (field.type.Is(TypeKind::kArray)) field.type = DataType::Array(AsNullable(children)[0].type);
    if (field.type.Is(TypeKind::kMap))
      field.type = DataType::Map(AsNullable({children[0]})[0].type, AsNullable({children[1]})[0].type);
  }
  return fields;
}

Status CheckDefault(const PlanContext& context, const Field& column) {
  const Result<Value> value = Evaluate(context, TRY(DefaultOf(context, column)));
  if (value) return {};
  return Fail("INVALID_DEFAULT_VALUE.DATA_TYPE", "In the default of {}: {}", QuoteName(column.name),
              value.error().message);
}

Result<TypedExpr> BindGeneration(const PlanContext& context, const Field& column,
                                 std::span<const BoundColumn> columns) {
  const SqlSource source(GenerationOf(column).value_or(""));
  Result<TypedExpr> value = [&]() -> Result<TypedExpr> {
    TypedExpr bound = TRY(Binder(context, source).BindExpr(TRY(ParseExpression(source)), columns));
    TRY(CheckDependsOnRow(bound));
    return AssignTo(std::move(bound), column, context.session.zone);
  }();
  if (value) return value;
  return Fail(value.error(), "In the generated column {}: {}", QuoteName(column.name), value.error().message);
}

Status CheckTakesValues(const Field& column) {
  const std::optional<Identity> identity = IdentityOf(column);
  if (!identity || identity->allows_explicit) return {};
  return Fail("DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED",
              "The column {} is GENERATED ALWAYS AS IDENTITY, so it takes no values. Leave it out.",
              QuoteName(column.name));
}

Result<TypedExpr> StoreAs(const PlanContext& context, TypedExpr value, const Field& column, bool by_name) {
  TRY(CheckTakesValues(column));
  const DataType from = value.type;
  if (const DataType reordered = Reordered(from, column.type); by_name && reordered != from) {
    const auto reorder = [to = column.type](const Operands& row) { return Reordered(row[0], row.type(0), to); };
    value = RowByRow(reordered, {std::move(value)}, context.session.zone, {}, Writing(reorder));
  }
  return AssignTo(std::move(value), column, context.session.zone);
}

Result<TypedExpr> DefaultOf(const PlanContext& context, const Field& column) {
  const std::optional<std::string> sql = DefaultTextOf(column);
  if (!sql) return Constant({}, column.type);
  Result<TypedExpr> value = BindDefault(context, column, SqlSource(*sql));
  if (value) return value;
  return Fail(value.error(), "In the default of {}: {}", QuoteName(column.name), value.error().message);
}

Result<std::vector<CheckConstraint>> BindConstraints(const PlanContext& context, const Properties& properties,
                                                     std::string_view prefix, std::span<const BoundColumn> columns) {
  std::vector<CheckConstraint> constraints;
  for (const auto& [key, sql] : properties) {
    if (!key.starts_with(prefix)) continue;
    CheckConstraint& constraint = constraints.emplace_back(key.substr(prefix.size()), sql);
    Result<TypedExpr> condition = BindCheck(context, SqlSource(sql), columns);
    if (!condition) {
      return Fail(condition.error(), "In the constraint {}: {}", QuoteName(constraint.name), condition.error().message);
    }
    constraint.condition = *std::move(condition);
    for (size_t i = 0; i < columns.size(); ++i) {
      const auto is_column = [&](const TypedExpr& part) {
        return part.kind == TypedKind::kColumn && part.column == columns[i].id;
      };
      if (AnyPart(constraint.condition, is_column)) constraint.columns.push_back(i);
    }
  }
  return constraints;
}

}  // namespace lakeload
