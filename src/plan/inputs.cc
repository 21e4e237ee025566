#include "plan/inputs.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

// Walks the text of one query or view. A view that it names gets a finder of its own.
struct InputFinder {
  const PlanContext& context;
  const SqlSource& source;
  std::vector<Input>& inputs;
  std::set<std::string>& seen_views;
  bool is_in_view = false;
  std::multiset<std::string> common_tables;

  template <typename... Parts>
  Status VisitEach(const Parts&... parts) {
    Status status;
    std::ignore = ((status = Visit(parts)) && ...);
    return status;
  }
  template <typename T>
  Status Visit(const std::vector<T>& parts) {
    for (const T& part : parts) TRY(Visit(part));
    return {};
  }
  template <typename T>
  Status Visit(const std::optional<T>& part) {
    return part ? Visit(*part) : Status();
  }
  template <typename T>
  Status Visit(const std::shared_ptr<T>& part) {
    return part ? Visit(*part) : Status();
  }

  Status Visit(const Expr& expr) { return VisitEach(expr.children, expr.query, expr.clauses); }
  Status Visit(const CallClauses& call) { return VisitEach(call.within_group, call.filter, call.over); }
  Status Visit(const WindowSpec& window) { return VisitEach(window.partition_by, window.order_by); }
  Status Visit(const NamedWindow& named) { return Visit(named.window); }
  Status Visit(const SortKey& key) { return Visit(key.expr); }
  Status Visit(const SelectItem& item) { return Visit(item.expr); }
  Status Visit(const LateralView& view) { return Visit(view.generator); }
  Status Visit(const Grouping& grouping) { return Visit(grouping.sets); }
  Status Visit(const ValuesBlock& values) { return Visit(values.rows); }
  Status Visit(const SetOperation& operation) { return Visit(operation.inputs); }
  Status Visit(const Pivot& pivot) { return Visit(pivot.aggregates); }
  Status Visit(const SelectBlock& select) {
    return VisitEach(select.from, select.lateral_views, select.items, select.where, select.group_by, select.having,
                     select.qualify, select.windows, select.pivot);
  }

  Status Visit(const Query& query) {
    for (const CommonTable& table : query.with) {
      TRY(Visit(table.query));
      common_tables.insert(ToLower(table.name.text));
    }
    TRY(std::visit([this](const auto& body) { return Visit(body); }, query.body));
    TRY(VisitEach(query.order_by, query.limit, query.offset));
    for (const CommonTable& table : query.with) common_tables.extract(ToLower(table.name.text));
    return {};
  }

  Status Visit(const Relation& relation) {
    if (relation.watermark) TRY(Visit(relation.watermark->time));
    if (const auto* join = std::get_if<Relation::Joined>(&relation.form)) return VisitEach(join->inputs, join->on);
    if (const auto* subquery = std::get_if<Relation::Subquery>(&relation.form)) return Visit(subquery->query);
    if (const auto* function = std::get_if<Relation::Function>(&relation.form)) TRY(Visit(function->call));
    if (const auto* table = std::get_if<Relation::Table>(&relation.form)) {
      TRY(VisitEach(table->version, table->timestamp));
      const std::vector<std::string>& name = table->name.parts;
      if (!relation.streams && name.size() == 1 && common_tables.contains(ToLower(name[0]))) return {};
      // A name that cannot be looked up is for whoever opens it to report.
      if (const std::optional<ViewDefinition> view = context.resolver.FindView(table->name).value_or(std::nullopt))
        return source.At(relation.span, VisitView(*view));
    }
    const SourceKind* kind = KindOf(context, relation);
    if (kind == nullptr && relation.streams)
      return source.FailAt(relation.span, "UNSUPPORTED_FEATURE.STREAM_SOURCE", "This cannot be streamed.");
    inputs.emplace_back(kind, relation, source, context.resolver, is_in_view);
    return {};
  }

  Status VisitView(const ViewDefinition& view) {
    const Resolver resolver = TRY(EnterView(context.resolver, view));
    if (!seen_views.insert(NameKey(view.name)).second) return {};
    const SqlSource text(view.sql);
    return InputFinder{context.With(resolver), text, inputs, seen_views, true}.Visit(TRY(ParseQuery(text)));
  }
};

}  // namespace

const SourceKind* KindOf(const PlanContext& context, const Relation& relation) {
  const auto* function = std::get_if<Relation::Function>(&relation.form);
  const auto* table = std::get_if<Relation::Table>(&relation.form);
  const auto found = std::ranges::find_if(context.sources, [&](const SourceKind* kind) {
    if (function != nullptr) return std::ranges::contains(kind->functions, function->call.name);
    return table != nullptr && kind->reads_name != nullptr && kind->reads_name(relation, *table);
  });
  return found == context.sources.end() ? nullptr : *found;
}

Result<std::vector<Input>> FindInputs(const PlanContext& context, const SqlSource& source, const Query& query,
                                      std::set<std::string>* views) {
  std::vector<Input> inputs;
  std::set<std::string> seen_views;
  TRY(InputFinder{context, source, inputs, seen_views}.Visit(query));
  if (views != nullptr) views->merge(seen_views);
  return inputs;
}

Result<Input> FindStreamInput(const PlanContext& context, const SqlSource& source, const Query& query) {
  std::optional<Input> stream;
  for (Input& input : TRY(FindInputs(context, source, query))) {
    if (input.relation.streams && stream) return SecondStreamFailure(input.source, input.relation);
    if (input.relation.streams) stream.emplace(std::move(input));
  }
  if (stream) return *std::move(stream);
  // The binder knows better what is wrong, if anything else is.
  TRY(Binder(context.Fresh(), source).BindQuery(query));
  return source.FailAt(query.span, "STREAMING_TABLE_QUERY_INVALID",
                       "The query reads no stream. Write STREAM before its source, or use a materialized view.");
}

Result<Resolver> EnterView(const Resolver& resolver, const ViewDefinition& view) {
  if (view.name.size() > 1) TRY(resolver.Require(ObjectKind::kTable, view.name, "SELECT"));
  return resolver.InsideView(view);
}

Failure SecondStreamFailure(const SqlSource& source, const Relation& relation) {
  return source.FailAt(relation.span, "UNSUPPORTED_FEATURE.STREAMING_QUERY",
                       "A stream has one STREAM relation, except that a streaming table can have a UNION ALL of "
                       "streams that read no files. Give each source a flow or a stream of its own.");
}

}  // namespace lakeload
