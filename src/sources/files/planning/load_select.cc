#include "sources/files/planning/load_select.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "delta/schema/column_metadata.h"
#include "formats/names.h"
#include "plan/functions/functions.h"
#include "plan/plan_builder.h"
#include "plan/row_wise.h"
#include "plan/stream_query.h"
#include "sources/files/planning/inferred_columns.h"
#include "sources/files/planning/pushdown.h"
#include "sources/files/planning/source_schema.h"
#include "types/merge.h"

namespace lakeload {
namespace {

void CollectColumnNames(const Expr& expr, std::vector<std::string>& names) {
  if (expr.kind == ExprKind::kColumn && !EqualsIgnoreCase(expr.path[0], "_metadata")) names.push_back(expr.path[0]);
  for (const Expr& child : expr.children) CollectColumnNames(child, names);
}

// The columns that the select list and its WHERE name. Without `plain_ones`, only those that they compute with.
std::vector<std::string> ColumnsNamed(const LoadShape& shape, bool plain_ones) {
  std::vector<std::string> names;
  for (const SelectItem& item : shape.select) {
    const bool is_plain =
        item.expr.kind == ExprKind::kStar || (item.expr.kind == ExprKind::kColumn && item.expr.path.size() == 1);
    if (plain_ones || !is_plain) CollectColumnNames(item.expr, names);
  }
  if (shape.where) CollectColumnNames(*shape.where, names);
  return names;
}

// The table's columns that `*` would fill from the files.
Schema ColumnsForStar(const LoadShape& shape, const Schema& table) {
  const auto is_star = [](const SelectItem& item) { return item.expr.kind == ExprKind::kStar; };
  if (shape.query || (!shape.select.empty() && std::ranges::none_of(shape.select, is_star))) return {};
  const FaultOptions& faults = shape.options.faults;
  std::set<std::string> others = {std::string(kRescuedData), ToLower(faults.rescued_column.value_or("")),
                                  ToLower(faults.corrupt_column.value_or("_corrupt_record"))};
  for (const SelectItem& item : shape.select) {
    for (const Identifier& alias : item.aliases) others.insert(ToLower(alias.text));
    if (item.aliases.empty() && !item.expr.path.empty()) others.insert(ToLower(item.expr.path.back()));
  }
  Schema columns = table;
  std::erase_if(columns,
                [&](const Field& column) { return others.contains(ToLower(column.name)) || IsComputed(column); });
  return columns;
}

class SelectBinder {
 public:
  SelectBinder(const PlanContext& context, const LoadShape& shape, const SourceSchema& source, LoadPlan& plan)
      : context_(context), shape_(shape), source_(source), plan_(plan) {}

  Result<LoadSelect> Run() {
    std::vector<SelectedColumn> columns = TRY(shape_.query ? SelectFromStream() : Select());
    return LoadSelect{std::move(columns), std::move(candidates_)};
  }

 private:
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

  [[nodiscard]] Result<std::string> FindPathColumn(const BoundQuery& query, const BoundColumn& metadata) const {
    const TypedExpr path =
        TRY(BindOperator(".", {metadata.Ref(), Constant("file_path", TypeKind::kString)}, context_.session));
    for (const BoundColumn& column : query.columns) {
      TypedExpr origin = OriginOf(*query.plan, column.Ref());
      if (origin.kind == path.kind && origin.form == path.form && origin.args.size() == 1)
        origin = OriginOf(*query.plan, origin.args[0]);
      if (origin.kind == TypedKind::kColumn && origin.column == metadata.id) return column.name;
    }
    return "";
  }

  Result<std::vector<SelectedColumn>> SelectFromStream() {
    const auto files = std::make_shared<LoadSource>();
    const BoundQuery scan = Scan(files, {});
    BoundQuery query = TRY(BindOverStream(context_, shape_.source, *shape_.query, scan));
    plan_.path_column = TRY(FindPathColumn(query, scan.columns.back()));
    std::optional<RowWiseQuery> row_wise = AsRowWise(query);
    const std::vector<GivenColumn> origins = OriginsOf(query);
    std::vector<SelectedColumn> selected;
    for (size_t i = 0; i < query.columns.size(); ++i) {
      const TypedExpr value = row_wise ? row_wise->outputs[i] : query.columns[i].Ref();
      const bool is_untouched = row_wise && value.kind == TypedKind::kColumn && candidates_.at(value.column).IsInFile();
      selected.push_back({query.columns[i].name, value, shape_.query->span, false, is_untouched, false, origins[i]});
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
    Result<BoundQuery> bound = Binder(context_, shape_.source).BindSelectList(items, std::move(scan), shape_.where);
    if (FailedWith(bound, ErrorKind::kUnresolvedColumn) && source_.columns[0].name == "_c0") {
      bound.error().message.insert(bound.error().message.find('\n'),
                                   " If the files have a header, set header to 'true'.");
    }
    return bound;
  }

  // An expression of a column that has shown no value may be planned as a constant, and never read it.
  [[nodiscard]] Status CheckSampleShowsTypes() const {
    if (source_.depth != SurveyDepth::kSample) return {};
    for (const std::string& name : ColumnsNamed(shape_, /*plain_ones=*/false)) {
      const std::optional<size_t> slot = FindField(source_schema_, name);
      if (slot && VoidAsString(source_schema_[*slot].type) != source_schema_[*slot].type)
        return Fail(kSchemaDrift, "The sample shows no value of {}.", QuoteName(name));
    }
    return {};
  }

  Result<std::vector<SelectedColumn>> Select() {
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

    std::optional<RowWiseQuery> row_wise = AsRowWise(query);
    const bool is_row_wise = row_wise.has_value();
    if (row_wise) plan_.filters = std::move(row_wise->filters);
    std::vector<SelectedColumn> selected;
    for (const BoundColumn& column : query.columns) {
      const TypedExpr value = row_wise ? row_wise->outputs[selected.size()] : column.Ref();
      const Expr* expr = named.contains(column.name) ? named[column.name] : nullptr;
      const bool is_plain = is_row_wise && value.kind == TypedKind::kColumn &&
                            candidates_.at(value.column).conversion == Conversion::kInferred;
      // A cast to the column's own type leaves no trace in the plan, but it settles the type.
      const bool is_cast = expr != nullptr && (expr->kind == ExprKind::kCast || expr->kind == ExprKind::kTryCast);
      const bool is_untouched =
          is_plain && (expr == nullptr || expr->kind == ExprKind::kColumn || value.type.Is(TypeKind::kString));
      selected.push_back({column.name, value, expr != nullptr ? expr->span : star_span,
                          expr == nullptr && plan_.read.unwanted, is_untouched, is_cast});
    }
    if (!is_row_wise) RunWhole(files, std::move(query));
    return selected;
  }

  const PlanContext& context_;
  const LoadShape& shape_;
  const SourceSchema& source_;
  const Schema source_schema_ = SchemaOf(source_.columns);
  LoadPlan& plan_;
  std::map<ColumnId, ReadColumn> candidates_;
};

}  // namespace

Result<LoadSelect> BindLoadSelect(const PlanContext& context, const LoadShape& shape, const SourceSchema& source,
                                  LoadPlan& plan) {
  return SelectBinder(context, shape, source, plan).Run();
}

std::vector<std::string> PositionalTargets(const LoadShape& shape, const Schema& table) {
  std::vector<std::string> names;
  for (const Field& column : table) {
    if (shape.by_position && !IsComputed(column)) names.push_back(column.name);
  }
  for (const Identifier& column : shape.columns) names.push_back(column.text);
  return names;
}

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
  const std::vector<std::string> named = ColumnsNamed(shape, /*plain_ones=*/true);
  const bool has_positions = shape.options.csv.header != true && std::ranges::any_of(named, IsPositionalName);
  std::vector<std::string> names = named;
  for (const SelectItem& item : shape.select) {
    for (const Identifier& alias : item.aliases) names.push_back(alias.text);
  }
  names.append_range(FieldNames(table));
  ReadRequest request = TRY(SurveyRequest(shape.options, context.session.zone, std::move(names)));
  if (shape.select.empty()) request.hints.targets = PositionalTargets(shape, table);
  request.hints.by_position = !request.hints.targets.empty() || has_positions;

  const Schema for_star = ColumnsForStar(shape, table);
  if (!request.hints.by_position && !shape.options.schema.given) {
    request.hints.columns = FieldNames(for_star);
    request.hints.columns.append_range(named);
  }
  const std::vector<std::string> computed_with = ColumnsNamed(shape, /*plain_ones=*/false);
  for (const Field& column : table) {
    const auto is_this = [&](const std::string& name) { return EqualsIgnoreCase(name, column.name); };
    if (!shape.query && std::ranges::none_of(computed_with, is_this))
      NoteMaps(column.type, {column.name}, request.hints);
  }
  request.has_filter = shape.where.has_value();
  request.has_met_decimal_comma = std::ranges::any_of(table, CameWithDecimalComma);
  request.table_name = shape.table_name;
  return request;
}

}  // namespace lakeload
