#include <algorithm>

#include <ranges>
#include "base/text.h"
#include "plan/bind/frame.h"
#include "plan/bind/grouping.h"
#include "plan/expr_walk.h"

namespace lakeload {
namespace {

// The code that walks a plan recurses.
constexpr size_t kMostPlanHeight = 1000;

// An alias of a larger expression is computed once, rather than written out for each use.
constexpr int64_t kMostCopiedAliasNodes = 32;

// What a select block's text shows before it is bound.
struct Outline {
  // In lower case. Those in a subquery are left out.
  std::set<std::string> used_names;
  // Whether an aggregate or a generator makes other rows than those of the input.
  bool changes_rows = false;

  void Add(const Expr& expr) {
    if (expr.kind == ExprKind::kColumn) used_names.insert(ToLower(expr.path[0]));
    const bool has_window = expr.clauses && expr.clauses->over;
    if (expr.kind == ExprKind::kCall && !has_window)
      changes_rows |= IsGenerator(expr) || KindOfFunction(expr.name) == FunctionKind::kAggregate;
    for (const Expr& child : expr.children) Add(child);
    if (has_window) Add(*expr.clauses->over);
  }

  void Add(const WindowSpec& window) {
    for (const Expr& key : window.partition_by) Add(key);
    for (const SortKey& key : window.order_by) Add(key.expr);
  }
};

Outline OutlineOf(const SelectBlock& select, std::span<const SortKey> order_by) {
  Outline outline{.changes_rows = select.having || select.group_by_all || !select.group_by.empty()};
  // A sort key that spells an item finds that item's result by itself.
  for (const SortKey& key : order_by) outline.Add(key.expr);
  outline.used_names.clear();
  for (const SelectItem& item : select.items) outline.Add(item.expr);
  for (const NamedWindow& named : select.windows) outline.Add(named.window);
  if (select.having) outline.Add(*select.having);
  if (select.qualify) outline.Add(*select.qualify);
  return outline;
}

// DuckDB's planning slows down with a plan's height, so columns that need none of those just below join them.
PlanPtr Merged(PlanPtr plan) {
  const auto* upper = std::get_if<PlanNode::Extend>(&plan->step);
  const auto* lower = upper != nullptr ? std::get_if<PlanNode::Extend>(&plan->inputs[0]->step) : nullptr;
  if (lower == nullptr) return plan;
  std::set<ColumnId> used;
  for (const NamedExpr& column : upper->columns) {
    if (column.expr.Contains(TypedKind::kSubquery)) return plan;
    CollectColumns(column.expr, used);
  }
  const auto is_needed = [&](const NamedExpr& column) { return used.contains(column.id); };
  if (std::ranges::any_of(lower->columns, is_needed)) return plan;
  PlanNode::Extend both = *lower;
  both.columns.append_range(upper->columns);
  return MakePlan(std::move(both), plan->inputs[0]->inputs);
}

void ReplaceAlike(TypedExpr& expr, const TypedExpr& column) {
  if (expr.signature == column.signature && expr.type == column.type) expr = column;
  for (TypedExpr& arg : expr.args) ReplaceAlike(arg, column);
}

// Everything is first bound over the input rows, and then moved above the groups and windows that it needs.
class SelectBinder {
 public:
  SelectBinder(const Frame& frame, const SelectBlock& select, BoundQuery input)
      : frame_(frame), select_(select), plan_(std::move(input.plan)), input_(std::move(input.columns)) {
    frame_.windows = select.windows;
  }

  Result<BoundQuery> Bind(std::span<const SortKey> order_by, bool in_from) {
    for (const LateralView& view : select_.lateral_views) TRY(AddLateralView(view));
    const bool has_steps = HasSteps();
    if (!has_steps) {
      outline_ = OutlineOf(select_, order_by);
      for (const SelectItem& item : select_.items) {
        TRY(AddItem(item));
        // `SELECT *, *` doubles them with each level. The room past a table's most is for its metadata and the like.
        if (items_.size() > 2 * kMaxColumns) {
          return frame_.source.FailAt(item.expr.span, "STATEMENT_TOO_COMPLEX", "The select list has over {} columns.",
                                      2 * kMaxColumns);
        }
      }
    }
    if (select_.where) TRY(Filter(*select_.where));
    TRY(AddComputedAliases());
    if (has_steps) TRY(TakeSteps(select_.items[0].expr));
    if (select_.having) having_ = TRY(BindCondition(*select_.having));
    if (select_.qualify) qualify_ = TRY(BindCondition(*select_.qualify));
    for (const SortKey& key : order_by) TRY(AddSortKey(key));
    TRY(Group());
    AddWindows();
    TRY(AddGenerated());
    DrawAliasesOnce();
    BoundQuery result = TRY(Finish());
    if (in_from && !is_grouped_ && !select_.distinct) PassOn(result.columns, has_steps);
    return result;
  }

 private:
  struct Generator {
    const SelectItem* item;
    SelectedExpr array;
    // What the select list calls its columns, before they exist.
    std::vector<ColumnId> columns;
  };

  [[nodiscard]] Scope InputScope() const { return {.columns = input_, .outer = frame_.outer}; }
  [[nodiscard]] Scope ScopeWithAliases(bool aliases_first) const {
    return {input_, items_, aliases_first, frame_.outer};
  }

  Status Filter(const Expr& condition) {
    plan_ =
        FilterPlan(plan_, TRY(AsCondition(frame_, condition.span, TRY(BindRowExpr(frame_, InputScope(), condition)))));
    return {};
  }

  [[nodiscard]] bool HasSteps() const {
    if (select_.items.size() != 1) return false;
    const Expr& star = select_.items[0].expr;
    return star.kind == ExprKind::kStar && !star.children.empty() && star.children[0].kind == ExprKind::kCall;
  }

  // Each step changes the input, so that the next sees its result and nothing is computed twice.
  Status TakeSteps(const Expr& star) {
    if (HeightOf(*plan_) + star.children.size() > kMostPlanHeight) {
      return frame_.source.FailAt(star.span, "STATEMENT_TOO_COMPLEX",
                                  "The query has over {} steps. Set several columns in one.", kMostPlanHeight);
    }
    std::vector<BoundColumn> left_behind;
    for (const Expr& step : star.children) {
      if (step.name == "set") {
        TRY(SetColumns(step));
        continue;
      }
      for (const Expr& arg : step.children) {
        if (step.name == "filter") TRY(FilterWith(left_behind, arg));
        if (step.name != "filter") {
          const auto& path = step.name == "drop" ? arg.path : arg.children[0].path;
          std::ranges::copy_if(input_, std::back_inserter(left_behind),
                               [&](const BoundColumn& column) { return IsNamed(column, path); });
        }
        if (step.name == "drop")
          std::erase_if(input_, [&](const BoundColumn& column) { return !column.hidden && IsNamed(column, arg.path); });
        if (step.name == "rename") RenameColumn(arg.children[0].path, arg.name);
      }
    }
    items_ = TRY(ExpandStar(frame_, InputScope(), {.kind = ExprKind::kStar, .span = star.span}));
    return {};
  }

  void RenameColumn(std::span<const std::string> path, const std::string& name) {
    for (BoundColumn& column : input_) {
      if (!column.hidden && IsNamed(column, path)) column.name = name;
    }
  }

  Status SetColumns(const Expr& step) {
    SelectBlock values;
    for (const Expr& arg : step.children) values.items.push_back({arg.children[0], {{arg.name, arg.span}}});
    SelectBinder binder(frame_, values, {plan_, input_});
    BoundQuery set = TRY(binder.Bind({}, /*in_from=*/false));
    const auto is_star = [](const SelectItem& item) { return item.expr.kind == ExprKind::kStar; };
    if (binder.is_grouped_ || std::ranges::any_of(values.items, is_star)) {
      return frame_.source.FailAt(step.span, "MISSING_GROUP_BY",
                                  "SET needs one value for each row: no `*`, and no aggregate without OVER.");
    }
    plan_ = Merged(std::move(set.plan));
    for (const BoundColumn& column : set.columns) {
      const auto is_replaced = [&](const BoundColumn& old) { return !old.hidden && IsNamed(old, {&column.name, 1}); };
      if (std::ranges::none_of(input_, is_replaced)) input_.push_back(column);
      std::ranges::replace_if(input_, is_replaced, column);
    }
    return {};
  }

  // As in Spark, a condition can use the columns that earlier steps have dropped or renamed.
  Status FilterWith(std::span<const BoundColumn> left_behind, const Expr& condition) {
    const size_t count = input_.size();
    for (const BoundColumn& column : left_behind | std::views::reverse) {
      const auto has_name = [&](const BoundColumn& other) { return EqualsIgnoreCase(other.name, column.name); };
      if (std::ranges::none_of(input_, has_name)) input_.push_back(column);
    }
    TRY(Filter(condition));
    input_.resize(count);
    return {};
  }

  // `_metadata` stays in reach of the query around this one. After steps, so do the names of the tables.
  void PassOn(std::vector<BoundColumn>& result, bool has_steps) const {
    size_t shown = 0;
    for (const BoundColumn& column : input_) {
      if (!column.hidden && has_steps) result[shown++].qualifier = column.qualifier;
      if (column.hidden && (has_steps || column.name == "_metadata")) result.push_back(column);
    }
  }

  Status AddLateralView(const LateralView& view) {
    if (!IsGenerator(view.generator)) {
      return frame_.source.FailAt(view.generator.span, "UNSUPPORTED_GENERATOR.NOT_GENERATOR",
                                  "LATERAL VIEW needs a function such as explode.");
    }
    TypedExpr array = TRY(BindCall(frame_, InputScope(), view.generator));
    for (BoundColumn& column :
         TRY(Generate(frame_, view.generator, std::move(array), view.outer, view.column_aliases, plan_))) {
      if (view.alias) column.qualifier = {view.alias->text};
      input_.push_back(std::move(column));
    }
    return {};
  }

  Status AddItem(const SelectItem& item) {
    const Expr& expr = item.expr;
    if (expr.kind == ExprKind::kStar) {
      items_.append_range(TRY(ExpandStar(frame_, InputScope(), expr)));
    } else if (IsGenerator(expr)) {
      Generator& generator = generators_.emplace_back(
          &item, SelectedExpr{"", TRY(BindCall(frame_, ScopeWithAliases(false), expr)), expr.span});
      std::vector<BoundColumn> columns;
      for (const Field& field : generator.array.expr.type.children()[0].type.children()) {
        columns.push_back({field.name, field.type, generator.columns.emplace_back(frame_.context.NewColumn())});
      }
      TRY(Rename(frame_, item.aliases, columns));
      for (const BoundColumn& column : columns) items_.push_back({column.name, SignedRef(column), expr.span});
    } else if (item.aliases.size() > 1) {
      return frame_.source.FailAt(expr.span, "UDTF_ALIAS_NUMBER_MISMATCH",
                                  "Only a function such as explode takes several aliases.");
    } else {
      TypedExpr bound = TRY(BindExpr(frame_, ScopeWithAliases(false), expr));
      if (!item.aliases.empty() && IsComputedOnce(item.aliases[0].text, bound)) {
        const BoundColumn column{.type = bound.type, .id = frame_.context.NewColumn()};
        computed_aliases_.push_back({column.id, std::exchange(bound, SignedRef(column))});
      }
      items_.push_back({item.aliases.empty() ? DefaultName(expr) : item.aliases[0].text, std::move(bound), expr.span});
    }
    return {};
  }

  // Written out for each use, rand() would give each another value, and aliases of aliases would double in size.
  [[nodiscard]] bool IsComputedOnce(const std::string& alias, const TypedExpr& expr) const {
    if (outline_.changes_rows || !outline_.used_names.contains(ToLower(alias))) return false;
    if (expr.Contains(TypedKind::kWindow) || expr.Contains(TypedKind::kAggregate)) return false;
    if (!IsVolatile(expr) && !expr.Contains(TypedKind::kSubquery) && CountNodes(expr) <= kMostCopiedAliasNodes)
      return false;
    // In the select list a column hides an alias, and in QUALIFY it is the other way round.
    return select_.qualify ||
           !std::ranges::any_of(input_, [&](const BoundColumn& column) { return IsNamed(column, {&alias, 1}); });
  }

  Status AddComputedAliases() {
    if (computed_aliases_.empty()) return {};
    size_t height = HeightOf(*plan_);
    for (NamedExpr& alias : computed_aliases_) {
      const PlanPtr below = plan_;
      plan_ = Merged(MakePlan(PlanNode::Extend{{std::move(alias)}}, {below}));
      if (plan_->inputs[0] == below && ++height > kMostPlanHeight) {
        return frame_.source.FailAt(select_.items[0].expr.span, "STATEMENT_TOO_COMPLEX",
                                    "The query has over {} steps, as its aliases build on each other.",
                                    kMostPlanHeight);
      }
    }
    return {};
  }

  // The same for a volatile alias that needs the groups, windows or generated rows, once those are in the plan. Its
  // uses have been written out by then, and are found by its signature.
  void DrawAliasesOnce() {
    for (const SelectedExpr& item : items_) {
      if (item.expr.signature == 0 || !IsVolatile(item.expr) || item.expr.Contains(TypedKind::kWindow) ||
          !outline_.used_names.contains(ToLower(item.name)))
        continue;
      TypedExpr drawn = ColumnRef(frame_.context.NewColumn(), item.expr.type);
      drawn.signature = item.expr.signature;
      plan_ = Merged(MakePlan(PlanNode::Extend{{{drawn.column, item.expr}}}, {plan_}));
      for (SelectedExpr* user : AllExprs()) ReplaceAlike(user->expr, drawn);
    }
  }

  [[nodiscard]] Result<SelectedExpr> BindCondition(const Expr& expr) const {
    return SelectedExpr{"", TRY(AsCondition(frame_, expr.span, TRY(BindExpr(frame_, ScopeWithAliases(true), expr)))),
                        expr.span};
  }

  Status AddSortKey(const SortKey& key) {
    const auto add = [&](const TypedExpr& expr) {
      sort_keys_.push_back({"", expr, key.expr.span});
      sort_.keys.push_back({0, key.descending, key.nulls_first});
    };
    if (key.expr.kind == ExprKind::kStar) {
      for (const SelectedExpr& item : items_) add(item.expr);
      return {};
    }
    const SelectedExpr* item = TRY(ItemAtPosition(frame_, key.expr, items_, "ORDER_BY_POS_OUT_OF_RANGE"));
    add(item != nullptr ? item->expr : TRY(BindExpr(frame_, ScopeWithAliases(true), key.expr)));
    return {};
  }

  std::vector<SelectedExpr*> AllExprs() {
    std::vector<SelectedExpr*> all;
    all.reserve(items_.size());
    for (SelectedExpr& item : items_) all.push_back(&item);
    for (SelectedExpr& key : sort_keys_) all.push_back(&key);
    for (Generator& generator : generators_) all.push_back(&generator.array);
    if (having_) all.push_back(&*having_);
    if (qualify_) all.push_back(&*qualify_);
    return all;
  }

  Status Group() {
    const std::vector<SelectedExpr*> all = AllExprs();
    const bool has_aggregates =
        std::ranges::any_of(all, [](const SelectedExpr* item) { return item->expr.Contains(TypedKind::kAggregate); });
    if (!has_aggregates && !having_ && select_.group_by.empty() && !select_.group_by_all) return {};
    is_grouped_ = true;
    Grouper grouper = TRY(Grouper::For(frame_, select_, ScopeWithAliases(false), items_));
    for (SelectedExpr* item : all) TRY(grouper.Rewrite(item->expr, item->span));
    plan_ = grouper.Plan(plan_);
    if (generators_.empty()) DrawAliasesOnce();
    if (!having_) return {};
    if (having_->expr.Contains(TypedKind::kWindow)) {
      return frame_.source.FailAt(having_->span, "UNSUPPORTED_EXPR_FOR_OPERATOR",
                                  "HAVING cannot use a window function. Use QUALIFY.");
    }
    plan_ = FilterPlan(plan_, having_->expr);
    return {};
  }

  void ExtractWindows(TypedExpr& expr, PlanNode::Extend& windows) const {
    if (expr.kind != TypedKind::kWindow) {
      for (TypedExpr& arg : expr.args) ExtractWindows(arg, windows);
      return;
    }
    auto known = std::ranges::find(windows.columns, expr.signature,
                                   [](const NamedExpr& window) { return window.expr.signature; });
    if (expr.signature == 0 || known == windows.columns.end())
      known = windows.columns.insert(windows.columns.end(), {frame_.context.NewColumn(), expr});
    expr = ColumnRef(known->id, expr.type);
    expr.signature = known->expr.signature;
  }

  void AddWindows() {
    PlanNode::Extend windows;
    for (SelectedExpr* item : AllExprs()) ExtractWindows(item->expr, windows);
    if (!windows.columns.empty()) plan_ = MakePlan(std::move(windows), {plan_});
    if (generators_.empty()) DrawAliasesOnce();
    if (qualify_) plan_ = FilterPlan(plan_, qualify_->expr);
  }

  Status AddGenerated() {
    for (Generator& generator : generators_) {
      const std::vector<BoundColumn> columns =
          TRY(Generate(frame_, generator.item->expr, std::move(generator.array.expr), false, {}, plan_));
      PlanNode::Extend renamed;
      for (size_t i = 0; i < columns.size(); ++i) renamed.columns.push_back({generator.columns[i], columns[i].Ref()});
      plan_ = MakePlan(std::move(renamed), {plan_});
    }
    return {};
  }

  // Makes a sort key use the result's columns where it can. False if it needs others too.
  bool UseResult(TypedExpr& expr, const BoundQuery& result) const {
    for (size_t i = 0; i < items_.size(); ++i) {
      if (expr.signature == 0 || items_[i].expr.signature != expr.signature || items_[i].expr.type != expr.type)
        continue;
      expr = result.columns[i].Ref();
      return true;
    }
    bool all = expr.kind != TypedKind::kColumn;
    for (TypedExpr& arg : expr.args) all &= UseResult(arg, result);
    return all;
  }

  Result<BoundQuery> Finish() {
    TypedExprs exprs;
    std::vector<std::string> names;
    for (const SelectedExpr& item : items_) {
      if (select_.distinct)
        TRY(frame_.source.At(
            item.span,
            CheckComparable(item.expr.type, "UNSUPPORTED_FEATURE.SET_OPERATION_ON_VARIANT_TYPE", "DISTINCT")));
      exprs.push_back(item.expr);
      names.push_back(item.name);
    }
    BoundQuery result = Projected(frame_.context, plan_, std::move(exprs), names);
    PlanNode::Keep keep{.distinct = select_.distinct};
    for (const BoundColumn& column : result.columns) keep.columns.push_back(column.id);
    if (select_.distinct) result.plan = MakePlan(keep, {result.plan});
    if (!sort_keys_.empty()) {
      TypedExprs keys;
      for (SelectedExpr& key : sort_keys_) {
        if (!UseResult(key.expr, result) && select_.distinct) {
          return frame_.source.FailAt(key.span, kUnresolvedColumn,
                                      "After DISTINCT, ORDER BY can use only the selected columns.");
        }
        TRY(frame_.source.At(key.span,
                             CheckComparable(key.expr.type, "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "ORDER BY")));
        keys.push_back(SortableBy(std::move(key.expr)));
      }
      const BoundQuery sortable =
          Projected(frame_.context, result.plan, std::move(keys), std::vector<std::string>(sort_keys_.size()));
      for (size_t i = 0; i < sort_.keys.size(); ++i) sort_.keys[i].id = sortable.columns[i].id;
      result.plan = MakePlan(std::move(sort_), {sortable.plan});
    }
    return result;
  }

  Frame frame_;
  const SelectBlock& select_;
  PlanPtr plan_;
  std::vector<BoundColumn> input_;
  std::vector<SelectedExpr> items_;
  Outline outline_;
  std::vector<NamedExpr> computed_aliases_;
  std::vector<Generator> generators_;
  std::optional<SelectedExpr> having_;
  std::optional<SelectedExpr> qualify_;
  std::vector<SelectedExpr> sort_keys_;
  PlanNode::Sort sort_;
  bool is_grouped_ = false;
};

}  // namespace

Result<BoundQuery> BindSelect(const Frame& frame, const SelectBlock& select, BoundQuery input,
                              std::span<const SortKey> order_by, bool in_from) {
  const std::optional<SelectBlock> windowed = TRY(BindTimeWindow(frame, select, input));
  return SelectBinder(frame, windowed ? *windowed : select, std::move(input)).Bind(order_by, in_from);
}

}  // namespace lakeload
