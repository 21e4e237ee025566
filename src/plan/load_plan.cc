#include "plan/load_plan.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "delta/column_metadata.h"
#include "delta/schema_json.h"
#include "plan/expr_walk.h"
#include "plan/pushdown.h"
#include "plan/row_wise.h"
#include "plan/source_schema.h"
#include "plan/stream_query.h"
#include "plan/table_rules.h"
#include "types/merge.h"
#include "types/store.h"

namespace lakeload {
namespace {

struct Selected {
  std::string name;
  TypedExpr value;
  SourceSpan span;
  bool from_star = false;
  /// A column as the file has it, so that the table may choose its type.
  bool is_untouched = false;
};

void CollectColumnNames(const Expr& expr, std::vector<std::string>& names) {
  if (expr.kind == ExprKind::kColumn && !EqualsIgnoreCase(expr.path[0], "_metadata")) names.push_back(expr.path[0]);
  for (const Expr& child : expr.children) CollectColumnNames(child, names);
}

bool IsPositionalName(std::string_view name) {
  return name.size() > 2 && name.starts_with("_c") && std::ranges::all_of(name.substr(2), IsDigit);
}

// The table's columns that are filled by position, if any are.
std::vector<std::string> PositionalTargets(const LoadShape& shape, const Schema& table) {
  std::vector<std::string> names;
  for (const Field& column : table) {
    if (shape.by_position && !IsComputed(column)) names.push_back(column.name);
  }
  for (const Identifier& column : shape.columns) names.push_back(column.text);
  return names;
}

bool HasVoidElement(const DataType& type) {
  return std::ranges::any_of(type.children(), [&](const Field& child) {
    return HasVoidElement(child.type) || (!type.Is(TypeKind::kStruct) && WithoutVoid(child.type).Is(TypeKind::kNull));
  });
}

class Planner {
 public:
  Planner(const PlanContext& context, const LoadShape& shape, const Schema& table, const SourceSchema& source)
      : context_(context), shape_(shape), source_(source), plan_{.schema = table}, outputs_(table.size()) {
    for (size_t i = 0; i < table.size(); ++i) slots_.emplace(ToLower(table[i].name), i);
  }

  Result<LoadPlan> Plan() {
    plan_.read = TRY(SurveyRequest(context_, shape_, plan_.schema));
    // Files that hold nothing need no plan. Should one turn out to hold something, that is drift.
    if (source_.columns.empty()) plan_.read.unwanted.emplace();
    if (!source_.columns.empty()) TRY(FillSelected());
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      plan_.outputs.push_back(outputs_[slot] ? *std::move(outputs_[slot]) : TRY(FillOther(plan_.schema[slot])));
    }
    if (shape_.query && !source_.columns.empty()) {
      TRY(SettleStreamRead(context_, source_, plan_));
      return std::move(plan_);
    }
    const FaultOptions& faults = shape_.options.faults;
    plan_.read.may_gain_corrupt_column =
        faults.mode == ParserMode::kPermissive && source_.depth == SurveyDepth::kSample && plan_.read.unwanted &&
        merges_ && RecordsNameFields(shape_.options.format) && !Reads(ColumnOrigin::kCorruptRecord);
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool IsPositional() const { return shape_.by_position || !shape_.columns.empty(); }
  [[nodiscard]] bool Reads(ColumnOrigin origin) const {
    return std::ranges::contains(plan_.read.columns, origin, &ReadColumn::origin);
  }
  [[nodiscard]] bool IsNew(const Selected& item) const { return !slots_.contains(ToLower(item.name)); }

  Status FillSelected() {
    std::vector<Selected> selected = TRY(shape_.query ? SelectFromStream() : Select());
    const auto comes_from = [&](const Selected& item, auto test) {
      return item.value.kind == TypedKind::kColumn && candidates_.contains(item.value.column) &&
             test(candidates_.at(item.value.column));
    };
    if (IsPositional()) {
      std::erase_if(selected, [&](const Selected& item) {
        return item.from_star &&
               comes_from(item, [](const ReadColumn& column) { return column.origin != ColumnOrigin::kContent; });
      });
      TRY(NameByPosition(selected));
    }
    for (const Selected& item : selected) CountUses(item.value);
    for (const TypedExpr& filter : plan_.filters) {
      CountUses(filter);
      ReadInputsOf(filter);
    }
    const bool rescues = std::ranges::any_of(candidates_, [&](const auto& entry) {
      return entry.second.origin == ColumnOrigin::kRescued && uses_.contains(entry.first);
    });
    plan_.read.rescues_extras = rescues && (!merges_ || source_.depth == SurveyDepth::kWhole);
    plan_.read.case_sensitive = rescues && shape_.options.faults.case_sensitive;
    std::erase_if(selected, [&](const Selected& item) {
      const bool is_rescued = rescues && item.from_star && comes_from(item, [](const ReadColumn& column) {
                                return column.origin == ColumnOrigin::kContent;
                              });
      const bool is_only_corrupt = item.from_star && comes_from(item, [](const ReadColumn& column) {
                                     return column.origin == ColumnOrigin::kCorruptRecord;
                                   });
      return (is_rescued || is_only_corrupt) && !merges_ && IsNew(item);
    });
    TRY(CheckNewColumns(selected));
    for (Selected& item : selected) TRY(Assign(std::move(item)));
    return {};
  }

  void CountUses(const TypedExpr& expr) {
    std::set<ColumnId> used;
    CollectColumns(expr, used);
    for (const ColumnId id : used) ++uses_[id];
  }

  // The source's columns and, hidden, `_metadata` and those that are pushed into the reader.
  BoundQuery Scan(const std::shared_ptr<LoadSource>& files, std::vector<PushedColumn> pushed) {
    std::vector<PushedColumn> all;
    all.reserve(source_.columns.size());
    for (const ReadColumn& column : source_.columns) all.push_back({column.name, column});
    all.push_back({"_metadata", MetadataColumn()});
    all.append_range(std::move(pushed));
    for (const PushedColumn& column : all) files->columns.push_back({column.name, column.column.type});
    BoundQuery scan = ScanOf(context_, files);
    for (size_t i = 0; i < all.size(); ++i) {
      scan.columns[i].hidden = i >= source_.columns.size();
      candidates_.emplace(scan.columns[i].id, std::move(all[i].column));
    }
    return scan;
  }

  void RunWhole(const std::shared_ptr<LoadSource>& files, BoundQuery query) {
    for (const ReadColumn& column : candidates_ | std::views::values) plan_.read.columns.push_back(column);
    plan_.inputs = query.columns;
    plan_.whole = {files, std::move(query)};
  }

  Result<std::vector<Selected>> SelectFromStream() {
    const auto files = std::make_shared<LoadSource>();
    BoundQuery query = TRY(BindOverStream(context_, shape_.source, *shape_.query, Scan(files, {})));
    TRY(shape_.source.At(shape_.query->span, CheckIncremental(*query.plan, *files)));
    std::optional<RowWiseQuery> row_wise = AsRowWise(query);
    std::vector<Selected> selected;
    for (size_t i = 0; i < query.columns.size(); ++i) {
      const TypedExpr value = row_wise ? row_wise->outputs[i] : query.columns[i].Ref();
      const bool is_untouched = row_wise && value.kind == TypedKind::kColumn && candidates_.at(value.column).IsInFile();
      selected.push_back({query.columns[i].name, value, shape_.query->span, false, is_untouched});
    }
    if (row_wise) {
      plan_.filters = std::move(row_wise->filters);
    } else {
      RunWhole(files, std::move(query));
    }
    return selected;
  }

  Result<BoundQuery> Bind(std::vector<SelectItem>& items, const std::shared_ptr<LoadSource>& files) {
    BoundQuery scan = Scan(files, TRY(PushDown(items, shape_.source, source_.columns, shape_.options)));
    Result<BoundQuery> bound = Binder(context_, shape_.source).BindSelectList(items, std::move(scan));
    if (!bound && bound.error().error_class.starts_with("UNRESOLVED_COLUMN") && source_.columns[0].name == "_c0") {
      bound.error().message.insert(bound.error().message.find('\n'),
                                   " If the files have a header, set header to 'true'.");
    }
    return bound;
  }

  // An expression of a column that has shown no value may be planned as a constant, and never read it.
  [[nodiscard]] Status CheckSampleShowsTypes() const {
    std::vector<std::string> names;
    for (const SelectItem& item : shape_.select) {
      const bool is_plain =
          item.expr.kind == ExprKind::kStar || (item.expr.kind == ExprKind::kColumn && item.expr.path.size() == 1);
      if (!is_plain && source_.depth == SurveyDepth::kSample) CollectColumnNames(item.expr, names);
    }
    for (const std::string& name : names) {
      const std::optional<size_t> slot = FindField(source_schema_, name);
      if (slot && VoidAsString(source_schema_[*slot].type) != source_schema_[*slot].type)
        return Fail(kSchemaDrift, "The sample shows no value of {}.", QuoteName(name));
    }
    return {};
  }

  Result<std::vector<Selected>> Select() {
    std::vector<SelectItem> items = shape_.select;
    if (items.empty()) items.push_back({{.kind = ExprKind::kStar, .span = shape_.source_span}});
    TRY(CheckSampleShowsTypes());
    const auto files = std::make_shared<LoadSource>();
    BoundQuery query = TRY(Bind(items, files));
    SourceSpan star_span = shape_.source_span;
    std::map<std::string, const Expr*> named;
    for (const SelectItem& item : items) {
      if (!item.aliases.empty()) named.emplace(item.aliases[0].text, &item.expr);
      if (item.expr.kind != ExprKind::kStar || !item.expr.path.empty()) continue;
      star_span = item.expr.span;
      plan_.read.unwanted.emplace();
      for (const Expr& except : item.expr.children) plan_.read.unwanted->push_back(except.path[0]);
    }

    const auto* extend = std::get_if<PlanNode::Extend>(&query.plan->step);
    const auto has_subquery = [](const NamedExpr& column) {
      return column.expr.Contains(TypedKind::kSubquery) || column.expr.Contains(TypedKind::kWindow);
    };
    const bool is_row_wise =
        std::holds_alternative<PlanNode::Scan>((extend != nullptr ? query.plan->inputs[0] : query.plan)->step) &&
        (extend == nullptr || std::ranges::none_of(extend->columns, has_subquery));
    std::map<ColumnId, const TypedExpr*> computed;
    if (is_row_wise && extend != nullptr) {
      for (const NamedExpr& column : extend->columns) computed.emplace(column.id, &column.expr);
    }
    std::vector<Selected> selected;
    for (const BoundColumn& column : query.columns) {
      const TypedExpr value = computed.contains(column.id) ? *computed[column.id] : column.Ref();
      const Expr* expr = named.contains(column.name) ? named[column.name] : nullptr;
      const bool is_plain = is_row_wise && value.kind == TypedKind::kColumn &&
                            candidates_.at(value.column).conversion == Conversion::kInferred;
      // A cast to the column's own type leaves no trace in the plan, but it settles the type.
      const bool is_untouched =
          is_plain && (expr == nullptr || expr->kind == ExprKind::kColumn || value.type.Is(TypeKind::kString));
      selected.push_back({column.name, value, expr != nullptr ? expr->span : star_span,
                          expr == nullptr && plan_.read.unwanted, is_untouched});
    }
    if (!is_row_wise) RunWhole(files, std::move(query));
    return selected;
  }

  Status NameByPosition(std::vector<Selected>& selected) const {
    for (const Identifier& column : shape_.columns) {
      if (slots_.contains(ToLower(column.text))) continue;
      return shape_.source.FailAt(column.span, "UNRESOLVED_COLUMN.WITH_SUGGESTION", "The table has no column {}.{}",
                                  QuoteName(column.text), Suggestion(column.text, FieldNames(plan_.schema)));
    }
    const std::vector<std::string> targets = PositionalTargets(shape_, plan_.schema);
    if (selected.size() != targets.size()) {
      return shape_.source.FailAt(shape_.source_span, "COPY_INTO_COLUMN_ARITY_MISMATCH",
                                  "The source has {} columns, but {} are to be filled by position: {}.",
                                  selected.size(), targets.size(), Join(targets, ", "));
    }
    for (size_t i = 0; i < targets.size(); ++i) selected[i].name = targets[i];
    return {};
  }

  // A field that has only been null gets its column when a value shows its type.
  [[nodiscard]] bool AwaitsAType(const Selected& item) const {
    return item.is_untouched && shape_.options.format == FileFormat::kJson &&
           WithoutVoid(item.value.type).Is(TypeKind::kNull);
  }

  [[nodiscard]] Status CheckNewColumns(const std::vector<Selected>& selected) const {
    const auto is_new = [&](const Selected& item) { return IsNew(item) && !AwaitsAType(item); };
    const auto first = std::ranges::find_if(selected, is_new);
    if (first == selected.end() || merges_) return {};
    std::string help = Suggestion(first->name, FieldNames(plan_.schema));
    if (first->name == "_c0" && !plan_.schema.empty()) {
      help =
          " If the files have a header, set the format option header to 'true'. If not, write BY POSITION after the "
          "table's name.";
    }
    const auto others = std::ranges::count_if(selected, is_new) - 1;
    return MismatchFailure(first->span, Format("column {}{}.{}", QuoteName(first->name),
                                               others > 0 ? Format(" and {} more", others) : "", help));
  }

  [[nodiscard]] Failure MismatchFailure(SourceSpan span, std::string_view what) const {
    if (shape_.query) {
      return shape_.source.FailAt(span, "DELTA_METADATA_MISMATCH",
                                  "The table lacks the stream's {} To add columns, set the writer's option mergeSchema "
                                  "to 'true', or declare them in a streaming table; or leave them out of the query.",
                                  what);
    }
    return shape_.source.FailAt(
        span, "COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE",
        "The table lacks the source's {} To add columns, use COPY_OPTIONS ('mergeSchema' = 'true'); "
        "to leave them out or rename them, use a SELECT.",
        what);
  }

  TypedExpr Read(ReadColumn column, ColumnId id) {
    plan_.inputs.push_back({column.name, column.type, id});
    plan_.read.columns.push_back(std::move(column));
    return plan_.inputs.back().Ref();
  }

  // The file's column goes straight into the table's type, of which `declared` is the part that it had before.
  Result<TypedExpr> ReadAs(ReadColumn column, const Field& target, const DataType& declared) {
    if (plan_.read.case_sensitive && EqualsIgnoreCase(column.name, target.name)) column.name = target.name;
    column.type = target.type;
    column.declared = declared;
    column.conversion = target.type.IsNested() ? Conversion::kInferred : Conversion::kExact;
    if (!declared.Is(TypeKind::kNull) && column.IsInFile())
      column.if_missing = TRY(Evaluate(context_, TRY(DefaultOf(context_, target))));
    return Read(std::move(column), context_.NewColumn());
  }

  void ReadInputsOf(const TypedExpr& expr) {
    std::set<ColumnId> used;
    if (!plan_.whole) CollectColumns(expr, used);
    for (const ColumnId id : used) {
      if (candidates_.contains(id) && being_read_.insert(id).second) Read(candidates_.at(id), id);
    }
  }

  // Gives the column's type the fields that the value brings.
  Status Evolve(const Selected& item, Field& target) const {
    const DataType shown = item.is_untouched ? WithoutVoid(item.value.type) : VoidAsString(item.value.type);
    if (shape_.widens_types && merges_) WidenField(target, Widened(target.type, shown));
    const DataType evolved = target.type.Is(TypeKind::kNull) ? VoidAsString(shown) : WithNewFields(target.type, shown);
    const bool rescues_fields = !merges_ && !shape_.query && plan_.read.rescues_extras && item.is_untouched;
    if (evolved == target.type || rescues_fields) return {};
    if (!merges_)
      return MismatchFailure(item.span,
                             Format("fields in {}, which is {} there.", QuoteName(item.name), shown.ToSql()));
    if (source_.depth == SurveyDepth::kSample && HasVoidElement(item.value.type))
      return Fail(kSchemaDrift, "The sample shows no element of an array.");
    target.type = evolved;
    return {};
  }

  Status Assign(Selected item) {
    if (IsNew(item) && AwaitsAType(item)) {
      ReadInputsOf(item.value);
      return {};
    }
    const auto [entry, is_new] = slots_.try_emplace(ToLower(item.name), plan_.schema.size());
    const size_t slot = entry->second;
    if (is_new) {
      plan_.schema.push_back({item.name});
      outputs_.emplace_back();
    }
    if (outputs_[slot]) {
      return shape_.source.FailAt(item.span, "COLUMN_ALREADY_EXISTS",
                                  "The column {} is selected twice. Leave it out of * with EXCEPT.",
                                  QuoteName(item.name));
    }
    Field& target = plan_.schema[slot];
    TRY(shape_.source.At(item.span, CheckTakesValues(target)));
    const DataType declared = target.type;
    TRY(Evolve(item, target));
    // A nested value can be read only once, and only from a format that has such values.
    const bool is_nested = target.type.IsNested() || item.value.type.IsNested();
    const bool nested_is_readable =
        item.is_untouched && uses_[item.value.column] == 1 && !IsFlat(shape_.options.format);
    // A stream's schema has settled how its columns are read, unless the table asks for another type.
    const bool is_settled = shape_.query && target.type == item.value.type;
    if (item.is_untouched && !is_settled && (is_nested ? nested_is_readable : !is_new)) {
      const ReadColumn& column = candidates_.at(item.value.column);
      outputs_[slot] = TRY(ReadAs(column, target, is_new ? column.declared : declared));
      return {};
    }
    if (!CanStore(item.value.type, target.type)) {
      return shape_.source.FailAt(item.span, "DELTA_FAILED_TO_MERGE_FIELDS",
                                  "The column {} is {} in the table, and cannot hold the source's {}.",
                                  QuoteName(item.name), target.type.ToSql(), item.value.type.ToSql());
    }
    if (item.value.IsConstant()) {
      item.value = Constant(
          TRY(shape_.source.At(item.span, StoreValue(item.value.value, item.value.type, target.type, plan_.read.zone))),
          target.type);
    }
    ReadInputsOf(item.value);
    outputs_[slot] = std::move(item.value);
    return {};
  }

  // For a column of the table that the select list does not give.
  Result<TypedExpr> FillOther(const Field& field) {
    TypedExpr fallback = TRY(DefaultOf(context_, field));
    if (!CheckTakesValues(field)) return fallback;
    if (plan_.whole || shape_.query || source_.columns.empty() || !plan_.read.IsExtra(field.name)) return fallback;
    const std::optional<size_t> known = FindField(source_schema_, field.name);
    if (IsPositional()) {
      const bool is_beside = known && source_.columns[*known].origin != ColumnOrigin::kContent;
      return is_beside ? ReadAs(source_.columns[*known], field, field.type) : fallback;
    }
    // A file past the sample may have it. Where it would be missing record by record, its default could not be told
    // from NULL.
    const bool has_default = !fallback.IsConstant() || !fallback.value.is_null();
    const FileFormat format = shape_.options.format;
    if (shape_.options.schema.given || (field.type.IsNested() && IsFlat(format)) ||
        (has_default && (RecordsNameFields(format) || format == FileFormat::kText)))
      return fallback;
    return ReadAs({.name = field.name}, field, field.type);
  }

  const PlanContext& context_;
  const LoadShape& shape_;
  const SourceSchema& source_;
  const Schema source_schema_ = SchemaOf(source_.columns);
  LoadPlan plan_;
  std::vector<std::optional<TypedExpr>> outputs_;
  // A stream gives a table without columns its own.
  const bool merges_ = shape_.merge_schema || (shape_.query && plan_.schema.empty());
  std::map<std::string, size_t> slots_;
  // What the select list may use, and how many of its items use each.
  std::map<ColumnId, ReadColumn> candidates_;
  std::map<ColumnId, int> uses_;
  std::set<ColumnId> being_read_;
};

}  // namespace

std::string PathColumnOf(const LoadShape& shape, const Schema& table) {
  const std::vector<std::string> targets = PositionalTargets(shape, table);
  const auto is_star = [](const SelectItem& item) { return item.expr.kind == ExprKind::kStar; };
  for (auto item = shape.select.begin(); item != shape.select.end(); ++item) {
    const Expr* expr = &item->expr;
    while (expr->kind == ExprKind::kCast && expr->type.Is(TypeKind::kString)) expr = expr->children.data();
    const std::string name = ToLower(expr->kind == ExprKind::kColumn ? Join(expr->path, ".") : expr->name + "()");
    if (name != "_metadata.file_path" && name != "_metadata" && name != "input_file_name()") continue;
    if (targets.empty() && !item->aliases.empty()) return item->aliases[0].text;
    if (targets.empty()) return expr->path.empty() ? "file_path" : expr->path.back();
    const bool follows_star = std::any_of(shape.select.begin(), item, is_star);
    const auto position = static_cast<size_t>(follows_star ? std::ssize(targets) - (shape.select.end() - item)
                                                           : item - shape.select.begin());
    if (position < targets.size()) return targets[position];
  }
  return "";
}

Result<ReadRequest> SurveyRequest(const PlanContext& context, const LoadShape& shape, const Schema& table) {
  std::vector<std::string> names;
  for (const SelectItem& item : shape.select) CollectColumnNames(item.expr, names);
  const bool has_positions =
      shape.options.csv.header != true &&
      std::ranges::any_of(names, [](const std::string& name) { return IsPositionalName(ToLower(name)); });
  for (const SelectItem& item : shape.select) {
    for (const Identifier& alias : item.aliases) names.push_back(alias.text);
  }
  names.append_range(FieldNames(table));
  ReadRequest request = TRY(SurveyRequest(shape.options, context.session.zone, std::move(names)));
  if (shape.select.empty()) request.hints.targets = PositionalTargets(shape, table);
  request.hints.by_position = !request.hints.targets.empty() || has_positions;
  return request;
}

Result<LoadPlan> PlanLoad(const PlanContext& context, const LoadShape& shape, const Schema& table,
                          const SourceSchema& source) {
  return Planner(context, shape, table, source).Plan();
}

}  // namespace lakeload
