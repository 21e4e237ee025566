#include "pipeline/graph.h"

#include <algorithm>

#include <ranges>
#include "base/text.h"
#include "commands/flows/definition.h"
#include "commands/flows/stored_query.h"
#include "delta/change_feed.h"
#include "lakeload/quoting.h"
#include "plan/source_kind.h"
#include "plan/table_stream_options.h"
#include "sources/registry.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_PIPELINE";

Status CheckFlows(const Dataset& dataset, std::span<const PipelineFlow> flows) {
  const auto refuse = [&](std::string_view why) {
    return dataset.origin.source.FailAt(dataset.statement.table.name.span, kInvalid, "{} {}.", dataset.shown, why);
  };
  if (flows.empty()) return refuse("has no query, and no flow fills it");
  const auto applies_changes = [](const PipelineFlow& each) { return each.flow.changes || each.feed; };
  if (std::ranges::any_of(flows, applies_changes) && !std::ranges::all_of(flows, applies_changes))
    return refuse("cannot have both AUTO CDC and a query or flow that appends");
  std::set<std::string> names;
  for (const PipelineFlow& each : flows) {
    const std::string name = ToLower(each.flow.name.text);
    if (!names.insert(name).second) return refuse(Format("has two flows named {}", QuoteName(name)));
    if (!name.empty() && (dataset.statement.kind != RefreshedKind::kStreamingTable || dataset.was_view))
      return refuse("is no streaming table, so it takes no flow");
  }
  return {};
}

// `path` leads to the dataset from one that reads it.
Status AddInOrder(const Dataset* dataset, std::vector<const Dataset*>& path, std::vector<const Dataset*>& order) {
  if (std::ranges::contains(order, dataset)) return {};
  if (const auto again = std::ranges::find(path, dataset); again != path.end()) {
    std::string cycle;
    for (const Dataset* step : std::span(again, path.end())) cycle += step->shown + " reads ";
    return Fail("PIPELINE_GRAPH_NOT_TOPOLOGICALLY_SORTED", "The pipeline has a cycle: {}{}.", cycle, dataset->shown);
  }
  path.push_back(dataset);
  auto inputs = std::ranges::to<std::vector>(dataset->inputs);
  std::ranges::sort(inputs, {}, &Dataset::name);
  for (const Dataset* input : inputs) TRY(AddInOrder(input, path, order));
  path.pop_back();
  order.push_back(dataset);
  return {};
}

}  // namespace

DefinitionScope::DefinitionScope(const CommandContext& outer, const Origin& origin, const LocalNames& names,
                                 PlannedTables planned)
    : NestedContext(outer, outer.resolver.InsideQuery({.schema = origin.schema}, names, std::move(planned)),
                    origin.zone, origin.source) {}

Status PipelineGraph::Add(const CommandContext& context, const Origin& origin, const Statement& statement) {
  const DefinitionScope scope(context, origin, {});
  if (const auto* table = std::get_if<CreateRefreshedStatement>(&statement))
    return AddTable(scope.context(), {.origin = origin, .statement = *table});
  if (const auto* view = std::get_if<CreateViewStatement>(&statement); view != nullptr && !view->alters)
    return AddView(scope.context(), origin, *view);
  if (const auto* create = std::get_if<CreateFlowStatement>(&statement)) {
    Add({origin, create->flow});
    return {};
  }
  return origin.source.FailAt({0, 1}, "UNSUPPORTED_PIPELINE_SPARK_SQL_COMMAND",
                              "A pipeline only defines streaming tables, materialized views, views and flows, with SET "
                              "and USE between them. Run other statements with `lakeload sql`.");
}

Status PipelineGraph::ClaimName(const Origin& origin, const QualifiedName& name, const FullName& full) {
  const auto [held, is_new] = defined_.emplace(full, origin.file);
  if (is_new) return {};
  return origin.source.FailAt(name.span, "PIPELINE_DUPLICATE_IDENTIFIERS", "{} has defined this name already.",
                              held->second);
}

Status PipelineGraph::AddTable(const CommandContext& context, Dataset dataset) {
  QualifiedName& name = dataset.statement.table.name;
  dataset.name = TRY(context.source.At(name.span, context.resolver.Qualify(ObjectKind::kTable, name)));
  TRY(ClaimName(dataset.origin, name, dataset.name));
  dataset.shown = SpellName(
      std::ranges::equal(std::span(dataset.name).first(2), schema_) ? FullName{dataset.name.back()} : dataset.name);
  if (dataset.statement.is_private) {
    const std::string own = std::exchange(dataset.name.back(), PrivateTableName(name_, dataset.name.back()));
    names_.tables[own] = dataset.name;
  }
  name.parts = dataset.name;
  datasets_.push_back(std::move(dataset));
  return {};
}

Status PipelineGraph::AddView(const CommandContext& context, const Origin& origin, const CreateViewStatement& view) {
  const FullName full = TRY(context.source.At(view.name.span, context.resolver.Qualify(ObjectKind::kTable, view.name)));
  std::vector<std::string> columns;
  columns.reserve(view.columns.size());
  for (const Identifier& column : view.columns) columns.push_back(InBackticks(column.text));
  Dataset dataset{.origin = origin, .was_view = view.temporary};
  dataset.statement = {.kind = RefreshedKind::kMaterializedView,
                       .table = {.name = view.name, .query = view.query},
                       .expectations = view.expectations,
                       .query_sql = view.bound_sql,
                       .is_private = view.temporary};
  if (!columns.empty()) {
    dataset.statement.query_sql = Format("SELECT * FROM ({}) AS renamed ({})", view.bound_sql, Join(columns, ", "));
    dataset.origin.source = SqlSource(dataset.statement.query_sql);
    dataset.statement.table = {.name = {view.name.parts}, .query = TRY(ParseQuery(dataset.origin.source))};
  }
  if (view.expectations.empty())
    names_.views[full.back()] = {.name = {full.back()}, .sql = dataset.statement.query_sql, .schema = origin.schema};
  if (!view.temporary) {
    dataset.view = view;
    dataset.view->sql = view.bound_sql;
    dataset.view->or_replace = true;
  }
  if (!view.temporary || !view.expectations.empty()) return AddTable(context, std::move(dataset));
  views_.push_back({dataset.origin, {.query = dataset.statement.table.query}});
  return ClaimName(origin, view.name, full);
}

const Dataset* PipelineGraph::Find(const FullName& name) const {
  const auto found = std::ranges::find(datasets_, name, &Dataset::name);
  return found == datasets_.end() ? nullptr : &*found;
}

std::string PipelineGraph::SuggestionFor(const QualifiedName& name) const {
  std::vector<std::string> names;
  names.reserve(defined_.size());
  for (const auto& [full, file] : defined_) names.push_back(full.back());
  return Suggestion(name.parts.back(), names);
}

Result<const Dataset*> PipelineGraph::Get(const CommandContext& context, const Origin& origin,
                                          const QualifiedName& name) const {
  const Resolver resolver = context.resolver.InsideQuery({.schema = origin.schema}, {.tables = names_.tables});
  if (const Dataset* dataset = Find(TRY(resolver.Qualify(ObjectKind::kTable, name)))) return dataset;
  return Fail(kTableNotFound, "The pipeline defines no table {}.{}", SpellName(name.parts), SuggestionFor(name));
}

Result<std::vector<PipelineFlow>> PipelineGraph::FlowsOf(const CommandContext& context, const Dataset& dataset) const {
  std::vector<PipelineFlow> flows;
  if (const QueryPtr& query = dataset.statement.table.query) flows.push_back({dataset.origin, {.query = query}});
  for (const PipelineFlow& each : flows_) {
    if (dataset.name.back().ends_with(ToLower(each.flow.target.parts.back())) &&
        Get(context, each.origin, each.flow.target) == &dataset)
      flows.push_back(each);
  }
  return flows;
}

Status PipelineGraph::AddInput(const CommandContext& context, const Input& input, FlowInputs& inputs) const {
  inputs.has_stream |= input.relation.streams;
  if (input.kind != nullptr && input.kind != &DeltaKind()) {
    inputs.sources.push_back(input);
    return {};
  }
  const auto* table = std::get_if<Relation::Table>(&input.relation.form);
  QualifiedName name = table != nullptr ? table->name : QualifiedName();
  bool reads_feed = TRY(BindTableStreamOptions(input.source, input.relation, context.zone)).reads_change_feed;
  if (table == nullptr) {
    const Expr& call = std::get<Relation::Function>(input.relation.form).call;
    inputs.needs_tables |=
        call.name.ends_with("_snapshot_version") || call.name == "event_log" || call.name == "cloud_files_state";
    if (!TakesTableName(call)) return {};
    const Value text = TRY(Binder(context.planning, input.source).BindConstant(call.children[0], TypeKind::kString));
    name = TRY(input.source.At(call.span, ParseTableName(text.is_null() ? "" : text.text())));
    reads_feed = call.name == "table_changes";
  }
  const Result<FullName> full = input.resolver.Qualify(ObjectKind::kTable, name);
  const Dataset* dataset = full ? Find(*full) : nullptr;
  if (dataset == nullptr) {
    if (name.parts.size() > 1 && EqualsIgnoreCase(name.parts.end()[-2], "information_schema")) return {};
    Result<ResolvedTable> other = input.resolver.ResolveTable(name);
    if (!other && other.error().kind != ErrorKind::kPermissionDenied && !SuggestionFor(name).empty())
      other = Fail(kTableNotFound, "There is no table {}.{}", SpellName(name.parts), SuggestionFor(name));
    return input.source.At(input.relation.span, std::move(other)).transform([](const ResolvedTable&) {});
  }
  inputs.datasets.insert(dataset);
  inputs.needs_tables |= table == nullptr;
  if (!input.relation.streams) inputs.whole.insert(dataset);
  if (reads_feed) inputs.feeds.insert(dataset);
  if (dataset->statement.is_private) inputs.names.tables[ToLower(name.parts.back())] = dataset->name;
  return {};
}

Result<FlowInputs> PipelineGraph::InputsOf(const CommandContext& context, std::span<const PipelineFlow> flows) const {
  FlowInputs inputs;
  for (const auto& [origin, flow, feed] : flows) {
    const DefinitionScope scope(context, origin, names_);
    inputs.needs_tables |= feed != nullptr;
    std::set<std::string> views;
    for (const QueryPtr& query : {flow.query, flow.changes ? flow.changes->version_query : nullptr}) {
      if (!query) continue;
      for (const Input& input : TRY(origin.Of(FindInputs(scope.context().planning, origin.source, *query, &views))))
        TRY(origin.Of(AddInput(scope.context(), input, inputs)));
    }
    for (const std::string& view : views) {
      if (names_.views.contains(view)) inputs.names.views.emplace(view, names_.views.at(view));
    }
  }
  return inputs;
}

Result<Properties> PipelineGraph::PropertiesOf(const CommandContext& context, const Dataset& dataset,
                                               std::span<const PipelineFlow> flows) const {
  const DefinitionScope scope(context, dataset.origin, names_);
  Properties properties = TRY(dataset.origin.Of(DefiningProperties(scope.context(), dataset.statement)));
  for (const auto& [origin, flow, feed] : flows) {
    if (!flow.name.text.empty() && !feed)
      TRY(origin.Of(SetFlow(DefinitionScope(context, origin, names_).context(), flow, properties)));
  }
  LocalNames names = TRY(InputsOf(context, flows)).names;
  for (auto& [name, view] : names.views) {
    const Origin origin{.schema = view.schema, .zone = dataset.origin.zone};
    view.sql = TRY(ToStoredQuery(DefinitionScope(context, origin, names_).context().planning, view.sql));
  }
  SetLocalNames(names, properties);
  properties[kEventLogProperty] = NameKey(event_log());
  if (dataset.has_feed_reader) properties.emplace(kChangeFeedProperty, "true");
  return properties;
}

Result<std::vector<const Dataset*>> PipelineGraph::Resolve(const CommandContext& context) {
  for (const auto& [origin, flow, feed] : flows_)
    TRY(origin.Of(origin.source.At(flow.target.span, Get(context, origin, flow.target))));
  if (datasets_.empty()) return Fail("RUN_EMPTY_PIPELINE", "The pipeline's files define no table.");
  std::set<const Dataset*> feeds;
  for (Dataset& dataset : datasets_) {
    const std::vector<PipelineFlow> flows = TRY(FlowsOf(context, dataset));
    TRY(dataset.origin.Of(CheckFlows(dataset, flows)));
    FlowInputs inputs = TRY(InputsOf(context, flows));
    if (dataset.was_view && inputs.has_stream) dataset.statement.kind = RefreshedKind::kStreamingTable;
    dataset.inputs = std::move(inputs.datasets);
    dataset.whole_inputs = std::move(inputs.whole);
    feeds.merge(inputs.feeds);
  }
  std::vector<const Dataset*> path;
  std::vector<const Dataset*> order;
  for (Dataset& dataset : datasets_) {
    dataset.has_feed_reader = feeds.contains(&dataset);
    TRY(AddInOrder(&dataset, path, order));
  }
  return order;
}

}  // namespace lakeload
