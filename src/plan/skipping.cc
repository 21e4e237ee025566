#include "plan/skipping.h"

#include "types/cast.h"

namespace lakeload {
namespace {

// Replaces columns that have one value, as partition columns do, so that natives of them can be computed.
std::optional<TypedExpr> WithSingleValues(TypedExpr expr, const RangeLookup& range_of) {
  if (expr.kind == TypedKind::kColumn) {
    const ValueRange* range = range_of(expr.column);
    if (range == nullptr || !range->is_single) return std::nullopt;
    return Constant(range->min, expr.type);
  }
  for (TypedExpr& arg : expr.args) {
    std::optional<TypedExpr> replaced = WithSingleValues(std::move(arg), range_of);
    if (!replaced) return std::nullopt;
    arg = *std::move(replaced);
  }
  return expr;
}

bool KeepsOrder(const DataType& from, const DataType& to) {
  return from.IsNumeric() && to.IsNumeric() && !from.IsFloating();
}

ValueRange RangeOf(const TypedExpr& expr, const RangeLookup& range_of) {
  if (expr.IsConstant()) return ValueRange::Single(expr.value);
  if (expr.kind == TypedKind::kColumn) {
    const ValueRange* range = range_of(expr.column);
    return range != nullptr ? *range : ValueRange();
  }
  if (expr.operation == "cast" && KeepsOrder(expr.args[0].type, expr.type)) {
    const ValueRange input = RangeOf(expr.args[0], range_of);
    const auto cast = [&](const Value& bound) {
      return CastValue(bound, expr.args[0].type, expr.type).value_or(Value());
    };
    return {.min = cast(input.min), .max = cast(input.max), .may_have_values = input.may_have_values};
  }
  if (expr.kind != TypedKind::kNative) return {};
  const std::optional<TypedExpr> constant = WithSingleValues(expr, range_of);
  const std::optional<Value> value = constant ? FoldConstant(*constant).value_or(std::nullopt) : std::nullopt;
  return value ? ValueRange::Single(*value) : ValueRange();
}

// Which results, besides NULL, a condition may have.
struct Outcomes {
  bool may_be_true = true;
  bool may_be_false = true;

  Outcomes operator!() const { return {may_be_false, may_be_true}; }
  Outcomes operator&(Outcomes other) const {
    return {may_be_true && other.may_be_true, may_be_false || other.may_be_false};
  }
  Outcomes operator|(Outcomes other) const {
    return {may_be_true || other.may_be_true, may_be_false && other.may_be_false};
  }
};

// Whether some value of `left` may be less than one of `right` or, with `or_equal`, equal to it.
bool MayBeBelow(const ValueRange& left, const ValueRange& right, bool or_equal) {
  if (!left.may_have_values || !right.may_have_values) return false;
  if (left.min.is_null() || right.max.is_null() || left.min < right.max) return true;
  return (or_equal && left.min == right.max) || (right.max_is_prefix && left.min.text().starts_with(right.max.text()));
}

Outcomes Below(const ValueRange& left, const ValueRange& right, bool or_equal) {
  return {MayBeBelow(left, right, or_equal), MayBeBelow(right, left, !or_equal)};
}

Outcomes Equal(const ValueRange& left, const ValueRange& right) {
  return Below(left, right, true) & Below(right, left, true);
}

Outcomes Compare(const TypedExpr& condition, const RangeLookup& range_of) {
  const std::string& operation = condition.operation;
  std::vector<ValueRange> ranges;
  for (const TypedExpr& arg : condition.args) {
    // Values of different types, and -0.0 and 0.0, compare otherwise here than in SQL.
    if (arg.type != condition.args[0].type || (arg.type.IsNested() && condition.args.size() > 1)) return {};
    ValueRange& range = ranges.emplace_back(RangeOf(arg, range_of));
    for (Value* bound : {&range.min, &range.max}) {
      if (arg.type.IsFloating() && !bound->is_null()) *bound = bound->real() + 0.0;
    }
  }
  const ValueRange& left = ranges[0];
  if (operation == "isnull") return {left.may_have_nulls, left.may_have_values};
  if (operation == "isnotnull") return {left.may_have_values, left.may_have_nulls};
  if (operation == "<" || operation == "<=") return Below(left, ranges[1], operation == "<=");
  if (operation == ">" || operation == ">=") return Below(ranges[1], left, operation == ">=");
  if (operation == "between") return Below(ranges[1], left, true) & Below(left, ranges[2], true);
  if (operation == "<=>")
    return {Equal(left, ranges[1]).may_be_true || (left.may_have_nulls && ranges[1].may_have_nulls), true};
  if (operation != "=" && operation != "in") return {};
  Outcomes any{false, true};
  for (size_t i = 1; i < ranges.size(); ++i) any = any | Equal(left, ranges[i]);
  return any;
}

Outcomes OutcomesOf(const TypedExpr& condition, const RangeLookup& range_of) {
  const std::string& operation = condition.operation;
  if (operation == "not") return !OutcomesOf(condition.args[0], range_of);
  if (operation == "and" || operation == "or") {
    Outcomes all = OutcomesOf(condition.args[0], range_of);
    for (const TypedExpr& arg : std::span(condition.args).subspan(1)) {
      all = operation == "and" ? all & OutcomesOf(arg, range_of) : all | OutcomesOf(arg, range_of);
    }
    return all;
  }
  if (!operation.empty() && operation != "cast") return Compare(condition, range_of);
  return Equal(RangeOf(condition, range_of), ValueRange::Single(true));
}

}  // namespace

bool MayMatch(const TypedExpr& condition, const RangeLookup& range_of) {
  return OutcomesOf(condition, range_of).may_be_true;
}

}  // namespace lakeload
