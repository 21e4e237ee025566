#include <deque>
#include <set>

#include "base/text.h"
#include "plan/bind/frame.h"
#include "plan/coercion.h"

namespace lakeload {
namespace {

// With `*`, a short text can stand for a vast plan.
constexpr ColumnId kMostColumnIds = 1 << 20;

Result<BoundQuery> BindValues(const Frame& frame, const ValuesBlock& block) {
  PlanNode::Values values;
  BoundQuery result;
  for (size_t i = 0; i < block.rows[0].size(); ++i)
    result.columns.push_back({Format("col{}", i + 1), {}, values.columns.emplace_back(frame.context.NewColumn())});
  for (const std::vector<Expr>& row : block.rows) {
    if (row.size() != result.columns.size()) {
      return frame.source.FailAt(row[0].span, "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH",
                                 "This row has {} values, and the first has {}.", row.size(), result.columns.size());
    }
    values.rows.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const DataType& type =
          values.rows.back().emplace_back(TRY(BindRowExpr(frame, {.outer = frame.outer}, row[i]))).type;
      const std::optional<DataType> common = CommonType(result.columns[i].type, type);
      // Unlike UNION, VALUES does not read strings as other types.
      const auto is_text = [](const DataType& other) { return other.Is(TypeKind::kString); };
      if (!common || (!is_text(*common) && (is_text(type) || is_text(result.columns[i].type)))) {
        return frame.source.FailAt(row[i].span, "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE",
                                   "This is {}, and the rows above have {} here.", type.ToSql(),
                                   result.columns[i].type.ToSql());
      }
      result.columns[i].type = *common;
    }
  }
  for (TypedExprs& row : values.rows) {
    for (size_t i = 0; i < row.size(); ++i)
      row[i] = TRY(Cast(std::move(row[i]), result.columns[i].type, frame.context.session.zone));
  }
  result.plan = MakePlan(std::move(values));
  return result;
}

Result<BoundQuery> BindSetOperation(const Frame& frame, const SetOperation& operation) {
  std::vector<BoundQuery> inputs;
  Schema schema;
  for (const QueryPtr& query : operation.inputs) {
    const BoundQuery& input = inputs.emplace_back(TRY(BindQuery(frame, *query)));
    if (inputs.size() == 1) schema = input.ToSchema();
    if (input.columns.size() != schema.size()) {
      return frame.source.FailAt(query->span, "NUM_COLUMNS_MISMATCH",
                                 "This query has {} columns, and the first has {}.", input.columns.size(),
                                 schema.size());
    }
    for (size_t i = 0; i < schema.size(); ++i) {
      const std::optional<DataType> common = CommonType(schema[i].type, input.columns[i].type);
      if (!common) {
        return frame.source.FailAt(query->span, "INCOMPATIBLE_COLUMN_TYPE",
                                   "Column {} of this query is {}, and those before have {}.", i + 1,
                                   input.columns[i].type.ToSql(), schema[i].type.ToSql());
      }
      schema[i].type = *common;
      if (operation.all && operation.kind == SetOperation::Kind::kUnion) continue;
      TRY(frame.source.At(query->span, CheckComparable(*common, "UNSUPPORTED_FEATURE.SET_OPERATION_ON_VARIANT_TYPE",
                                                       "A set operation")));
    }
  }
  PlanNode::Combine combine{.kind = operation.kind, .all = operation.all};
  std::vector<PlanPtr> plans;
  for (const BoundQuery& input : inputs) {
    TypedExprs casts;
    for (size_t i = 0; i < schema.size(); ++i)
      casts.push_back(TRY(Cast(input.columns[i].Ref(), schema[i].type, frame.context.session.zone)));
    const BoundQuery cast = Projected(frame.context, input.plan, std::move(casts), FieldNames(schema));
    plans.push_back(cast.plan);
    combine.input_columns.emplace_back();
    for (const BoundColumn& column : cast.columns) combine.input_columns.back().push_back(column.id);
  }
  BoundQuery result;
  for (const Field& field : schema)
    result.columns.push_back({field.name, field.type, combine.columns.emplace_back(frame.context.NewColumn())});
  result.plan = MakePlan(std::move(combine), std::move(plans));
  return result;
}

Result<BoundQuery> BindBody(const Frame& frame, const Query& query, bool in_from) {
  if (const auto* select = std::get_if<SelectBlock>(&query.body)) {
    BoundQuery input =
        select->from ? TRY(BindRelation(frame, *select->from)) : BoundQuery{MakePlan(PlanNode::Values())};
    if (select->pivot) return BindPivot(frame, *select, std::move(input));
    return BindSelect(frame, *select, std::move(input), query.order_by, in_from);
  }
  Result<BoundQuery> body;
  if (const auto* values = std::get_if<ValuesBlock>(&query.body)) body = BindValues(frame, *values);
  if (const auto* operation = std::get_if<SetOperation>(&query.body)) body = BindSetOperation(frame, *operation);
  if (const auto* inner = std::get_if<QueryPtr>(&query.body)) body = BindQuery(frame, **inner);
  if (!body || query.order_by.empty()) return body;
  return BindSelect(frame, {.items = {{.expr = {.kind = ExprKind::kStar}}}}, *std::move(body), query.order_by);
}

Result<int64_t> BindCount(const Frame& frame, const Expr& expr) {
  if (!TRY(BindRowExpr(frame, {}, expr)).type.IsIntegral() && expr.kind != ExprKind::kLiteral) {
    return frame.source.FailAt(expr.span, "INVALID_LIMIT_LIKE_EXPRESSION.DATA_TYPE",
                               "LIMIT and OFFSET need a whole number.");
  }
  const Value count = TRY(BindConstant(frame, expr, TypeKind::kLong));
  if (!count.is_null() && count.integer() >= 0) return count.integer();
  return frame.source.FailAt(
      expr.span,
      count.is_null() ? "INVALID_LIMIT_LIKE_EXPRESSION.IS_NULL" : "INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE",
      "LIMIT and OFFSET need a number that is not negative.");
}

}  // namespace

Result<BoundQuery> BindQuery(const Frame& around, const Query& query, bool in_from) {
  Frame frame = around;
  TRY(frame.context.monitor.CheckCancelled());
  if (++frame.depth > kMaxSqlNesting || frame.context.NewColumn() > kMostColumnIds) {
    return frame.source.FailAt(
        query.span, "STATEMENT_TOO_COMPLEX",
        "With its views and common tables written out, the statement nests over {} deep or has over {} columns.",
        kMaxSqlNesting, kMostColumnIds);
  }
  std::deque<CommonTableLink> links;
  std::set<std::string> names;
  for (const CommonTable& table : query.with) {
    if (!names.insert(ToLower(table.name.text)).second)
      return frame.source.FailAt(table.name.span, "DUPLICATED_CTE_NAMES", "WITH defines {} twice.",
                                 QuoteName(table.name.text));
    frame.common_tables = &links.emplace_back(&table, frame.common_tables, &frame.named_queries.NewEntry());
  }
  BoundQuery result = TRY(BindBody(frame, query, in_from));
  if (query.limit || query.offset) {
    if (query.order_by.empty()) result.plan = MakePlan(PlanNode::Sort(), {result.plan});
    auto& sort = std::get<PlanNode::Sort>(result.plan->step);
    if (query.limit) sort.limit = TRY(BindCount(frame, *query.limit));
    if (query.offset) sort.offset = TRY(BindCount(frame, *query.offset));
  }
  return result;
}

}  // namespace lakeload
