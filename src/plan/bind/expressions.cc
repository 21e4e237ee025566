#include <algorithm>
#include <functional>

#include "base/text.h"
#include "plan/bind/frame.h"
#include "plan/coercion.h"
#include "types/cast.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

struct Subquery {
  BoundQuery query;
  TypedExprs correlated;
};

Result<Subquery> BindSubquery(const Frame& frame, const Scope& scope, const Query& query) {
  Subquery subquery;
  const Scope border{.outer = &scope, .correlated = &subquery.correlated};
  Frame inner = frame;
  inner.outer = &border;
  subquery.query = TRY(BindQuery(inner, query));
  return subquery;
}

// The columns from outside are its arguments, so that GROUP BY checks them as it does others.
TypedExpr ToExpr(const Frame& frame, Subquery subquery, TypedExprs selected) {
  const std::vector<std::string> names(selected.size());
  const BoundQuery projected = Projected(frame.context, subquery.query.plan, std::move(selected), names);
  PlanNode::Keep keep;
  for (const BoundColumn& column : projected.columns) keep.columns.push_back(column.id);
  return {.kind = TypedKind::kSubquery,
          .type = projected.columns.empty() ? DataType() : projected.columns[0].type,
          .args = std::move(subquery.correlated),
          .plan = MakePlan(std::move(keep), {projected.plan})};
}

Result<TypedExpr> BindScalarSubquery(const Frame& frame, const Scope& scope, const Expr& expr) {
  Subquery subquery = TRY(BindSubquery(frame, scope, *expr.query));
  if (subquery.query.columns.size() != 1) {
    return frame.source.FailAt(
        expr.span, "INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
        "A subquery that is used as a value must have one column, and this has {}.", subquery.query.columns.size());
  }
  TypedExpr column = subquery.query.columns[0].Ref();
  return ToExpr(frame, std::move(subquery), {std::move(column)});
}

Result<TypedExpr> BindInSubquery(const Frame& frame, const Scope& scope, const Expr& call) {
  Subquery subquery = TRY(BindSubquery(frame, scope, *call.children[1].query));
  const std::vector<BoundColumn>& columns = subquery.query.columns;
  const Expr& left = call.children[0];
  const bool is_list = left.kind == ExprKind::kCall && left.name == "struct" && columns.size() > 1;
  const std::span<const Expr> operands = is_list ? std::span(left.children) : std::span(&left, 1);
  if (operands.size() != columns.size()) {
    return frame.source.FailAt(call.span, {"DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH", ErrorKind::kTypeMismatch},
                               "IN has {} values on its left, and its subquery has {} columns.", operands.size(),
                               columns.size());
  }
  TypedExprs args;
  TypedExprs selected;
  std::vector<std::string> slots;
  for (size_t i = 0; i < operands.size(); ++i) {
    TypedExpr operand = TRY(BindExpr(frame, scope, operands[i]));
    const std::optional<DataType> type = CommonType(operand.type, columns[i].type);
    if (!type) {
      return frame.source.FailAt(
          operands[i].span, {"DATATYPE_MISMATCH.IN_SUBQUERY_DATA_TYPE_MISMATCH", ErrorKind::kTypeMismatch},
          "{} cannot be compared with the subquery's {}.", operand.type.ToSql(), columns[i].type.ToSql());
    }
    args.push_back(TRY(Cast(std::move(operand), *type, frame.context.session.zone)));
    selected.push_back(TRY(Cast(columns[i].Ref(), *type, frame.context.session.zone)));
    slots.push_back(Format("${}", i));
  }
  args.push_back(ToExpr(frame, std::move(subquery), std::move(selected)));
  return Form(TypeKind::kBoolean, Format("({}) IN ${}", Join(slots, ", "), slots.size()), std::move(args));
}

Result<TypedExpr> BindWithSubquery(const Frame& frame, const Scope& scope, const Expr& expr) {
  if (expr.kind == ExprKind::kSubquery) return BindScalarSubquery(frame, scope, expr);
  if (expr.name == "in") return BindInSubquery(frame, scope, expr);
  return Form(TypeKind::kBoolean, "EXISTS $0",
              {ToExpr(frame, TRY(BindSubquery(frame, scope, *expr.children[0].query)), {})});
}

bool HasOwnSubquery(const Expr& expr) {
  if (expr.kind != ExprKind::kCall) return expr.kind == ExprKind::kSubquery;
  const size_t arity = expr.name == "in" ? 2 : 1;
  return (expr.name == "in" || expr.name == "exists") && expr.children.size() == arity &&
         expr.children.back().kind == ExprKind::kSubquery;
}

}  // namespace

TypedExpr Signed(TypedExpr expr, std::string_view name, std::span<const uint64_t> args) {
  std::string key(name);
  key.append(reinterpret_cast<const char*>(args.data()), args.size_bytes());
  // A function that gives back its argument is that argument.
  if (expr.signature == 0 || !std::ranges::contains(args, expr.signature))
    expr.signature = std::hash<std::string>()(key) | 1;
  return expr;
}

Result<TypedExpr> BindExpr(const Frame& frame, const Scope& scope, const Expr& expr) {
  if (HasOwnSubquery(expr))
    return Signed(TRY(BindWithSubquery(frame, scope, expr)), frame.source.TextOf(expr.span), {});
  switch (expr.kind) {
    case ExprKind::kLiteral: {
      TypedExpr literal = Constant(expr.value, expr.type);
      literal.is_literal = true;
      return Signed(std::move(literal), expr.type.ToSql() + " " + ValueToText(expr.value, expr.type), {});
    }
    case ExprKind::kColumn: return BindColumn(frame, scope, expr);
    case ExprKind::kCall:
      if (!IsGenerator(expr)) return BindCall(frame, scope, expr);
      return frame.source.FailAt(
          expr.span, "UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS",
          "{} makes rows, so it must stand alone in a select list, in FROM or in a LATERAL VIEW.", expr.name);
    case ExprKind::kCast:
    case ExprKind::kTryCast: {
      TypedExpr input = TRY(BindExpr(frame, scope, expr.children[0]));
      const uint64_t signature = input.signature;
      const bool is_try = expr.kind == ExprKind::kTryCast;
      const bool changes_type = input.type != expr.type;
      TypedExpr cast = TRY(frame.At(expr.span, Cast(std::move(input), expr.type, frame.context.session.zone, is_try)));
      if (changes_type) cast.signature = 0;
      cast.is_literal = false;
      return Signed(std::move(cast), (is_try ? "try " : "cast ") + expr.type.ToSql(), {&signature, 1});
    }
    case ExprKind::kStar:
      return frame.source.FailAt(expr.span, "INVALID_USAGE_OF_STAR_OR_REGEX", "* cannot stand here.");
    case ExprKind::kLambda:
      return frame.source.FailAt(expr.span, "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION",
                                 "A lambda must be an argument of a function such as transform.");
    default: return frame.source.FailAt(expr.span, "UNEXPECTED_NAMED_ARGUMENT", "A named argument cannot stand here.");
  }
}

Result<TypedExpr> BindRowExpr(const Frame& frame, const Scope& scope, const Expr& expr) {
  TypedExpr bound = TRY(BindExpr(frame, scope, expr));
  if (bound.Contains(TypedKind::kWindow)) {
    return frame.source.FailAt(expr.span, "UNSUPPORTED_EXPR_FOR_OPERATOR",
                               "A window function cannot stand here. To filter by one, use QUALIFY.");
  }
  if (bound.Contains(TypedKind::kAggregate)) {
    return frame.source.FailAt(expr.span, "INVALID_WHERE_CONDITION",
                               "An aggregate cannot stand here. To filter by one, use HAVING.");
  }
  return bound;
}

Result<TypedExpr> AsCondition(const Frame& frame, SourceSpan span, TypedExpr expr) {
  if (expr.type.Is(TypeKind::kBoolean) || expr.type.Is(TypeKind::kNull))
    return Cast(std::move(expr), TypeKind::kBoolean, {});
  return frame.source.FailAt(span, {"DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN", ErrorKind::kTypeMismatch},
                             "A condition must be BOOLEAN, and this is {}.", expr.type.ToSql());
}

Result<Value> BindConstant(const Frame& frame, const Expr& expr, const DataType& type) {
  const TypedExpr bound = TRY(BindRowExpr(frame, {}, expr));
  const Value value = TRY(frame.At(expr.span, Evaluate(frame.context, bound)));
  return frame.At(expr.span, CastValue(value, bound.type, type, frame.context.session.zone));
}

}  // namespace lakeload
