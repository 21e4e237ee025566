#include "plan/bind/grouping.h"

#include <algorithm>

#include "base/text.h"

namespace lakeload {
namespace {

constexpr size_t kMostGroupingSets = 4096;
using Sets = std::vector<std::vector<size_t>>;

Sets CrossProduct(const Sets& left, const Sets& right) {
  Sets product;
  for (const std::vector<size_t>& first : left) {
    for (const std::vector<size_t>& second : right) {
      if (product.size() > kMostGroupingSets) return product;
      product.emplace_back(first).append_range(second);
    }
  }
  return product;
}

}  // namespace

Result<const SelectedExpr*> ItemAtPosition(const Frame& frame, const Expr& expr, std::span<const SelectedExpr> items,
                                           ErrorClass error_class) {
  if (expr.kind != ExprKind::kLiteral || !expr.type.Is(TypeKind::kInt)) return nullptr;
  const int64_t position = expr.value.integer();
  if (position >= 1 && position <= std::ssize(items)) return &items[position - 1];
  return frame.source.FailAt(expr.span, error_class, "There is no column {}: the select list has {}.", position,
                             items.size());
}

Result<Grouper> Grouper::For(const Frame& frame, const SelectBlock& select, const Scope& scope,
                             std::span<const SelectedExpr> items) {
  Grouper grouper(frame, scope.columns);
  for (const SelectedExpr& item : items) {
    const bool is_key = !item.expr.Contains(TypedKind::kAggregate) && !item.expr.Contains(TypedKind::kWindow) &&
                        item.expr.Contains(TypedKind::kColumn);
    if (select.group_by_all && is_key) TRY(grouper.AddKey(item.expr, item.span));
  }
  Sets sets(1);
  for (const Grouping& grouping : select.group_by) {
    sets = CrossProduct(sets, TRY(grouper.SetsOf(grouping, scope, items)));
    if (sets.size() > kMostGroupingSets) {
      return frame.source.FailAt(grouping.span, "GROUPING_SIZE_LIMIT_EXCEEDED",
                                 "GROUP BY may have at most {} grouping sets.", kMostGroupingSets);
    }
  }
  if (std::ranges::any_of(select.group_by,
                          [](const Grouping& grouping) { return grouping.kind != Grouping::Kind::kPlain; })) {
    grouper.sets_ = std::move(sets);
  }
  return grouper;
}

Result<Sets> Grouper::SetsOf(const Grouping& grouping, const Scope& scope, std::span<const SelectedExpr> items) {
  Sets lists;
  for (const std::vector<Expr>& list : grouping.sets) {
    lists.emplace_back();
    for (const Expr& key : list) {
      const SelectedExpr* item = TRY(ItemAtPosition(frame_, key, items, "GROUP_BY_POS_OUT_OF_RANGE"));
      lists.back().push_back(TRY(AddKey(item != nullptr ? item->expr : TRY(BindExpr(frame_, scope, key)), key.span)));
    }
  }
  if (grouping.kind == Grouping::Kind::kPlain || grouping.kind == Grouping::Kind::kSets) return lists;
  Sets sets(1);
  for (const std::vector<size_t>& list : lists) {
    if (grouping.kind == Grouping::Kind::kCube) {
      sets = CrossProduct(sets, {list, {}});
    } else {
      sets.push_back(CrossProduct({sets.back()}, {list})[0]);
    }
  }
  return sets;
}

Result<size_t> Grouper::AddKey(TypedExpr key, SourceSpan span) {
  if (key.Contains(TypedKind::kAggregate) || key.Contains(TypedKind::kWindow)) {
    return frame_.source.FailAt(span, "GROUP_BY_AGGREGATE", "GROUP BY cannot use an aggregate or a window function.");
  }
  TRY(frame_.source.At(span, CheckComparable(key.type, "GROUP_EXPRESSION_TYPE_IS_NOT_ORDERABLE", "GROUP BY")));
  const auto known = std::ranges::find(keys_, key.signature, &Computed::signature);
  if (known != keys_.end()) return known - keys_.begin();
  // A plain column keeps its id, by which subqueries know it.
  const bool is_input = key.kind == TypedKind::kColumn && std::ranges::contains(input_, key.column, &BoundColumn::id);
  const uint64_t signature = key.signature;
  keys_.push_back({{is_input ? key.column : frame_.context.NewColumn(), std::move(key)}, signature});
  return keys_.size() - 1;
}

bool Grouper::ReplaceKey(TypedExpr& expr) const {
  const auto key = std::ranges::find(keys_, expr.signature, &Computed::signature);
  if (key == keys_.end() || key->column.expr.type != expr.type || expr.IsConstant()) return false;
  expr = ColumnRef(key->column.id, expr.type);
  expr.signature = key->signature;
  return true;
}

Status Grouper::Rewrite(TypedExpr& expr, SourceSpan span) {
  if (ReplaceKey(expr)) return {};
  if (expr.kind == TypedKind::kAggregate) {
    if (expr.form.starts_with("grouping") && sets_.empty()) {
      return frame_.source.FailAt(span, "UNSUPPORTED_GROUPING_EXPRESSION",
                                  "grouping needs ROLLUP, CUBE or GROUPING SETS.");
    }
    if (expr.form.starts_with("grouping") && expr.args.empty()) {
      for (const Computed& key : keys_) expr.args.push_back(key.column.expr);
    }
    for (TypedExpr& arg : expr.args) {
      if (ReplaceKey(arg) || !expr.form.starts_with("grouping")) continue;
      return frame_.source.FailAt(span, "GROUPING_COLUMN_MISMATCH",
                                  "The argument of grouping must be one of GROUP BY's.");
    }
    auto known = std::ranges::find(aggregates_, expr.signature, &Computed::signature);
    if (expr.signature == 0 || known == aggregates_.end())
      known = aggregates_.insert(aggregates_.end(), {{frame_.context.NewColumn(), expr}, expr.signature});
    expr = ColumnRef(known->column.id, expr.type);
    expr.signature = known->signature;
    return {};
  }
  const auto input = std::ranges::find(input_, expr.column, &BoundColumn::id);
  if (expr.kind == TypedKind::kColumn && input != input_.end()) {
    if (std::ranges::any_of(keys_, [&](const Computed& key) { return key.column.id == expr.column; })) return {};
    return frame_.source.FailAt(
        span, keys_.empty() ? "MISSING_GROUP_BY" : "MISSING_AGGREGATION",
        "The column {0} is neither in GROUP BY nor in an aggregate. Group by it, or use any_value({0}).",
        QuoteName(input->name));
  }
  for (TypedExpr& arg : expr.args) TRY(Rewrite(arg, span));
  return {};
}

PlanPtr Grouper::Plan(PlanPtr input) {
  PlanNode::Extend computed_keys;
  PlanNode::Aggregate aggregate{.sets = std::move(sets_)};
  for (Computed& key : keys_) {
    const NamedExpr& column = key.column;
    aggregate.keys.push_back({column.id, ColumnRef(column.id, column.expr.type)});
    if (column.expr.kind != TypedKind::kColumn || column.expr.column != column.id)
      computed_keys.columns.push_back(std::move(key.column));
  }
  for (Computed& computed : aggregates_) aggregate.aggregates.push_back(std::move(computed.column));
  if (!computed_keys.columns.empty()) input = MakePlan(std::move(computed_keys), {input});
  return MakePlan(std::move(aggregate), {input});
}

}  // namespace lakeload
