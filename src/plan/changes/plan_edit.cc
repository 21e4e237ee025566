#include <algorithm>
#include <map>

#include "base/text.h"
#include "delta/schema/column_metadata.h"
#include "plan/changes/change_plan.h"
#include "plan/changes/table_rules.h"

namespace lakeload {
namespace {

using enum MergeClause::When;

TypedExpr True() { return Constant(true, TypeKind::kBoolean); }
TypedExpr ActionConstant(RowAction action) { return Constant(int{std::to_underlying(action)}, TypeKind::kInt); }

// The table's rows with their positions.
struct TargetScan {
  std::shared_ptr<TableSource> source;
  PlanPtr plan;
  std::vector<BoundColumn> columns;
  TypedExpr file;
  TypedExpr row;

  static Result<TargetScan> Open(const ChangedTable& table, std::optional<std::vector<AddFile>> files = {}) {
    TargetScan scan{TRY(TableSource::Open(table.snapshot, std::move(files), /*positions=*/true))};
    BoundQuery query = ScanOf(table.context, scan.source, table.qualifier);
    const size_t width = table.snapshot.schema().size();
    scan.file = query.columns[width].Ref();
    scan.row = query.columns[width + 1].Ref();
    query.columns.resize(width);
    scan.plan = std::move(query.plan);
    scan.columns = std::move(query.columns);
    return scan;
  }

  // `reach` holds for each row of the table that matters.
  [[nodiscard]] ChangePlan Edits(const ChangedTable& table, TypedExpr reach, PlanPtr rows, TypedExpr action,
                                 TypedExprs values) const {
    std::vector<ColumnId> ids = std::get<PlanNode::Scan>(plan->step).columns;
    source->Restrict(reach, ids);
    values.insert(values.begin(), {file, row, std::move(action)});
    const std::vector<std::string> names(values.size());
    return {.edits = Projected(table.context, std::move(rows), std::move(values), names),
            .target = source,
            .would_read = [snapshot = table.snapshot, reach = std::move(reach),
                           ids = std::move(ids)](std::vector<AddFile> files) -> Result<bool> {
              const auto added = TRY(TableSource::Open(snapshot, std::move(files)));
              added->Restrict(reach, ids);
              return !added->candidates().empty();
            }};
  }
};

Status CheckUpdatable(const SqlSource& source, SourceSpan span, const Field& column) {
  if (!IdentityOf(column)) return {};
  return source.FailAt(span, "DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED",
                       "The identity column {} cannot be updated. Leave it out.", QuoteName(column.name));
}

// An assignment, with the names that are still to be followed.
struct PendingAssignment {
  const Assignment* assignment;
  std::span<const std::string> path;
};

// Applies assignments, whose values are over `scope`, to a row.
class Assigner {
 public:
  Assigner(const ChangedTable& table, std::span<const BoundColumn> scope, RowAction action)
      : table_(table), scope_(scope), action_(action) {}

  [[nodiscard]] Result<TypedExprs> Apply(std::span<const Assignment> assignments, TypedExprs row) const {
    std::vector<PendingAssignment> pending;
    for (const Assignment& assignment : assignments)
      pending.push_back({&assignment, WithoutTable(assignment.column.parts)});
    return ToFields(pending, table_.snapshot.schema(), std::move(row));
  }

 private:
  [[nodiscard]] std::span<const std::string> WithoutTable(std::span<const std::string> path) const {
    const std::span<const std::string> qualifier = table_.qualifier;
    for (size_t length = std::min(qualifier.size(), path.size() - 1); length > 0; --length) {
      const bool may_be_struct =
          length == 1 && FindField(table_.snapshot.schema(), path[0]) && !FindField(table_.snapshot.schema(), path[1]);
      if (std::ranges::equal(path.first(length), qualifier.last(length), EqualsIgnoreCase) && !may_be_struct)
        return path.subspan(length);
    }
    return path;
  }

  [[nodiscard]] Result<TypedExprs> ToFields(std::span<const PendingAssignment> pending, const Schema& fields,
                                            TypedExprs values) const {
    std::map<size_t, std::vector<PendingAssignment>> by_field;
    for (const auto& [assignment, path] : pending) {
      by_field[TRY(FieldNamed(table_.source, fields, path[0], assignment->column.span))].push_back(
          {assignment, path.subspan(1)});
    }
    for (const auto& [index, own] : by_field) values[index] = TRY(ToField(own, fields[index], values[index]));
    return values;
  }

  [[nodiscard]] Result<TypedExpr> ToField(std::span<const PendingAssignment> pending, const Field& field,
                                          const TypedExpr& old) const {
    const SourceSpan span = pending.back().assignment->column.span;
    if (action_ == RowAction::kUpdate) TRY(CheckUpdatable(table_.source, span, field));
    if (std::ranges::any_of(pending, [](const PendingAssignment& each) { return each.path.empty(); })) {
      if (pending.size() == 1) return BindValue(table_, pending[0].assignment->value, scope_, field, /*by_name=*/true);
      return table_.source.FailAt(span, "DELTA_CONFLICT_SET_COLUMN", "{} is set twice.", QuoteName(field.name));
    }
    if (!field.type.Is(TypeKind::kStruct)) {
      return table_.source.FailAt(span, "DELTA_UNSUPPORTED_FIELD_UPDATE_NON_STRUCT",
                                  "{} has the type {}, so it has no fields to set.", QuoteName(field.name),
                                  field.type.ToSql());
    }
    TypedExprs children;
    std::vector<std::string> slots;
    for (const Field& child : field.type.children()) {
      children.push_back(Form(child.type, Format("($0).f{}", slots.size()), {old}));
      slots.push_back(Format("f{0}: ${0}", slots.size()));
    }
    return Form(field.type, "{" + Join(slots, ", ") + "}",
                TRY(ToFields(pending, field.type.children(), std::move(children))));
  }

  const ChangedTable& table_;
  std::span<const BoundColumn> scope_;
  RowAction action_;
};

// Generated columns are NULL, so that they are computed again.
TypedExprs RowToUpdate(const Schema& schema, std::span<const BoundColumn> columns) {
  TypedExprs row;
  for (size_t i = 0; i < schema.size(); ++i)
    row.push_back(GenerationOf(schema[i]) ? Constant({}, schema[i].type) : columns[i].Ref());
  return row;
}

// Takes conditions and their values by turns. NULL where none holds.
TypedExpr FirstThatHolds(const DataType& type, TypedExprs branches) {
  std::string form = "CASE";
  for (size_t i = 0; i < branches.size(); i += 2) form += Format(" WHEN ${} THEN ${}", i, i + 1);
  return Form(type, form + " END", std::move(branches));
}

// Joins the table with the source, and gives each pair to the first clause that takes it.
class MergePlanner {
 public:
  MergePlanner(const ChangedTable& table, const MergeStatement& statement) : table_(table), statement_(statement) {}

  Result<ChangePlan> Plan() {
    target_ = TRY(TargetScan::Open(table_));
    source_ = TRY(binder_.BindRelation(statement_.source));
    both_ = target_.columns;
    both_.append_range(source_.columns);
    const TypedExpr on = TRY(binder_.BindCondition(statement_.on, both_));
    const JoinKind kind = Has(kNotMatchedBySource) ? (Has(kNotMatched) ? JoinKind::kFull : JoinKind::kLeft)
                                                   : (Has(kNotMatched) ? JoinKind::kRight : JoinKind::kInner);
    PlanPtr rows = MakePlan(PlanNode::Extend{{{has_source_.column, True()}}}, {source_.plan});
    rows = MakePlan(PlanNode::Join{kind, on}, {target_.plan, rows});
    rows = MakePlan(PlanNode::Extend{{{chosen_.column, TRY(Choice())}}}, {rows});
    rows = MakePlan(PlanNode::Filter{Form(TypeKind::kBoolean, "$0 IS NOT NULL", {chosen_})}, {rows});

    TypedExprs actions;
    std::vector<TypedExprs> branches(schema_.size());
    for (int number = 0; const MergeClause& clause : statement_.clauses) {
      const TypedExpr is_chosen = Form(TypeKind::kBoolean, Format("$0 = {}", number++), {chosen_});
      actions.insert(actions.end(), {is_chosen, ActionConstant(clause.action)});
      if (clause.action == RowAction::kDelete) continue;
      const TypedExprs row = TRY(RowOf(clause));
      for (size_t i = 0; i < row.size(); ++i) branches[i].insert(branches[i].end(), {is_chosen, row[i]});
    }
    TypedExprs values;
    for (size_t i = 0; i < schema_.size() && !branches[i].empty(); ++i)
      values.push_back(FirstThatHolds(schema_[i].type, std::move(branches[i])));
    ChangePlan plan = target_.Edits(table_, Has(kNotMatchedBySource) ? True() : on, std::move(rows),
                                    FirstThatHolds(TypeKind::kInt, std::move(actions)), std::move(values));
    plan.allows_repeats = std::ranges::all_of(statement_.clauses, [](const MergeClause& clause) {
      return clause.when != kMatched || (clause.action == RowAction::kDelete && !clause.condition);
    });
    return plan;
  }

 private:
  [[nodiscard]] bool Has(MergeClause::When when) const {
    return std::ranges::contains(statement_.clauses, when, &MergeClause::when);
  }

  [[nodiscard]] std::span<const BoundColumn> ScopeOf(const MergeClause& clause) const {
    if (clause.when == kMatched) return both_;
    return clause.when == kNotMatched ? source_.columns : target_.columns;
  }

  // The number of the clause that takes a row.
  [[nodiscard]] Result<TypedExpr> Choice() const {
    TypedExprs branches;
    for (int number = 0; const MergeClause& clause : statement_.clauses) {
      const std::string form =
          Format("CASE WHEN $0 IS {}NULL AND $1 IS {}NULL THEN $2 END", clause.when == kNotMatched ? "" : "NOT ",
                 clause.when == kNotMatchedBySource ? "" : "NOT ");
      TypedExpr condition = clause.condition ? TRY(binder_.BindCondition(*clause.condition, ScopeOf(clause))) : True();
      branches.push_back(Form(TypeKind::kBoolean, form, {target_.row, has_source_, std::move(condition)}));
      branches.push_back(Constant(number++, TypeKind::kInt));
    }
    return FirstThatHolds(TypeKind::kInt, std::move(branches));
  }

  [[nodiscard]] Result<TypedExprs> RowOf(const MergeClause& clause) const {
    TypedExprs row = RowToUpdate(schema_, target_.columns);
    for (size_t i = 0; i < row.size() && clause.action == RowAction::kInsert; ++i)
      row[i] = TRY(DefaultOf(table_.context, schema_[i]));
    if (!clause.assignments.empty())
      return Assigner(table_, ScopeOf(clause), clause.action).Apply(clause.assignments, std::move(row));
    std::vector<bool> is_excepted(row.size());
    for (const Identifier& name : clause.excepted)
      is_excepted[TRY(FieldNamed(table_.source, schema_, name.text, name.span))] = true;
    // A variable must not stand in for a column that the source lacks.
    PlanContext only_columns = table_.context;
    only_columns.objects = nullptr;
    for (size_t i = 0; i < row.size(); ++i) {
      if (is_excepted[i]) continue;
      const Expr column{.kind = ExprKind::kColumn, .span = clause.span, .path = {schema_[i].name}};
      Result<TypedExpr> value = Binder(only_columns, table_.source).BindExpr(column, source_.columns);
      if (FailedWith(value, ErrorKind::kUnresolvedColumn)) {
        if (IsComputed(schema_[i])) continue;
        return table_.source.FailAt(
            clause.span, "DELTA_MERGE_UNRESOLVED_EXPRESSION",
            "The source has no column {0}, which `*` needs. List the columns, or write * EXCEPT ({0}).",
            QuoteName(schema_[i].name));
      }
      if (clause.action == RowAction::kUpdate) TRY(CheckUpdatable(table_.source, clause.span, schema_[i]));
      row[i] = TRY(
          table_.source.At(clause.span, StoreAs(table_.context, TRY(std::move(value)), schema_[i], /*by_name=*/true)));
    }
    return row;
  }

  const ChangedTable& table_;
  const MergeStatement& statement_;
  const Schema& schema_ = table_.snapshot.schema();
  const Binder binder_{table_.context, table_.source};
  const TypedExpr has_source_ = ColumnRef(table_.context.NewColumn(), TypeKind::kBoolean);
  const TypedExpr chosen_ = ColumnRef(table_.context.NewColumn(), TypeKind::kInt);
  TargetScan target_;
  BoundQuery source_;
  std::vector<BoundColumn> both_;
};

}  // namespace

Result<size_t> FieldNamed(const SqlSource& source, const Schema& fields, const std::string& name, SourceSpan span) {
  if (const std::optional<size_t> index = FindField(fields, name)) return *index;
  return source.FailAt(span, kUnresolvedColumn, "The table has no column or field {}.{}", QuoteName(name),
                       Suggestion(name, FieldNames(fields)));
}

Result<TypedExpr> BindValue(const ChangedTable& table, const Expr& value, std::span<const BoundColumn> columns,
                            const Field& field, bool by_name) {
  if (value.kind == ExprKind::kColumn && EqualsIgnoreCase(table.source.TextOf(value.span), "DEFAULT"))
    return DefaultOf(table.context, field);
  TypedExpr bound = TRY(Binder(table.context, table.source).BindExpr(value, columns));
  return table.source.At(value.span, StoreAs(table.context, std::move(bound), field, by_name));
}

Result<ChangePlan> PlanDeletion(const ChangedTable& table,
                                const std::function<Result<TypedExpr>(std::span<const BoundColumn>)>& condition) {
  const TargetScan target = TRY(TargetScan::Open(table));
  const TypedExpr where = TRY(condition(target.columns));
  return target.Edits(table, where, MakePlan(PlanNode::Filter{where}, {target.plan}),
                      ActionConstant(RowAction::kDelete), {});
}

Result<ChangePlan> PlanChange(const ChangedTable& table, const DeleteStatement& statement) {
  if (!statement.where) return ChangePlan{.replaces = ChangePlan::Replaces::kAll};
  return PlanDeletion(table, [&](std::span<const BoundColumn> columns) {
    return Binder(table.context, table.source).BindCondition(*statement.where, columns);
  });
}

Result<ChangePlan> PlanChange(const ChangedTable& table, const UpdateStatement& statement) {
  const TargetScan target = TRY(TargetScan::Open(table));
  TypedExprs values = TRY(Assigner(table, target.columns, RowAction::kUpdate)
                              .Apply(statement.assignments, RowToUpdate(table.snapshot.schema(), target.columns)));
  const TypedExpr where = statement.where
                              ? TRY(Binder(table.context, table.source).BindCondition(*statement.where, target.columns))
                              : True();
  return target.Edits(table, where, MakePlan(PlanNode::Filter{where}, {target.plan}),
                      ActionConstant(RowAction::kUpdate), std::move(values));
}

Result<ChangePlan> PlanChange(const ChangedTable& table, const MergeStatement& statement) {
  return MergePlanner(table, statement).Plan();
}

Result<bool> HasRepeatedKeys(const PlanContext& context, const BoundQuery& rows, std::span<const size_t> keys) {
  const BoundColumn count{.type = TypeKind::kLong, .id = context.NewColumn()};
  PlanNode::Aggregate groups{.aggregates = {{count.id, AggregateCall(count.type, "count(*)", {})}}};
  for (const size_t slot : keys) groups.keys.push_back({context.NewColumn(), rows.columns[slot].Ref()});
  const PlanPtr repeated = MakePlan(PlanNode::Filter{Form(TypeKind::kBoolean, "$0 > 1", {count.Ref()})},
                                    {MakePlan(std::move(groups), {rows.plan})});
  return !TRY(context.run({MakePlan(PlanNode::Sort{.limit = 1}, {repeated}), {count}})).empty();
}

TypedExpr AgreeIn(std::span<const size_t> slots, std::span<const BoundColumn> left,
                  std::span<const BoundColumn> right) {
  TypedExprs tests;
  std::vector<std::string> forms;
  for (const size_t slot : slots) {
    forms.push_back(Format("${}", tests.size()));
    tests.push_back(
        Form(TypeKind::kBoolean, "$0 IS NOT DISTINCT FROM $1", {left[slot].Ref(), right[slot].Ref()}, "<=>"));
  }
  if (tests.size() < 2) return tests.empty() ? True() : tests[0];
  return Form(TypeKind::kBoolean, Join(forms, " AND "), std::move(tests), "and");
}

Result<ChangePlan> PlanUpsert(const ChangedTable& table, std::vector<AddFile> files, const BoundQuery& rows,
                              const UpsertColumns& columns, const TypedExpr& deletes) {
  const TargetScan target = TRY(TargetScan::Open(table, std::move(files)));
  const TypedExpr is_new = Form(TypeKind::kBoolean, "$0 IS NULL", {target.row});
  const TypedExpr is_same = columns.compared.empty() ? Constant(false, TypeKind::kBoolean)
                                                     : AgreeIn(columns.compared, target.columns, rows.columns);
  PlanPtr changed = MakePlan(PlanNode::Join{JoinKind::kRight, AgreeIn(columns.keys, target.columns, rows.columns)},
                             {target.plan, rows.plan});
  changed = MakePlan(PlanNode::Filter{Form(TypeKind::kBoolean, "CASE WHEN $0 THEN NOT $1 ELSE $1 OR NOT $2 END",
                                           {deletes, is_new, is_same})},
                     {changed});
  // New files then have narrow ranges of keys. And DuckDB scans the table on all cores, which it does not for a result
  // that it streams.
  changed = MakePlan(PlanNode::Sort{{{rows.columns[columns.keys[0]].id}}}, {changed});
  TypedExprs values = RowToUpdate(table.snapshot.schema(), target.columns);
  for (size_t slot = 0; slot < values.size(); ++slot) {
    const TypedExpr given = rows.columns[slot].Ref();
    const bool is_set = std::ranges::contains(columns.compared, slot) || std::ranges::contains(columns.copied, slot);
    values[slot] = is_set ? given : FirstThatHolds(given.type, {is_new, given, True(), values[slot]});
  }
  const TypedExprs actions = {deletes, ActionConstant(RowAction::kDelete), is_new, ActionConstant(RowAction::kInsert),
                              True(),  ActionConstant(RowAction::kUpdate)};
  return target.Edits(table, True(), std::move(changed), FirstThatHolds(TypeKind::kInt, actions), std::move(values));
}

}  // namespace lakeload
