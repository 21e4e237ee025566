#include "pipeline/analysis.h"

#include <algorithm>

#include "base/text.h"
#include "commands/flows/definition.h"
#include "commands/tables/open_table.h"
#include "delta/schema/column_mapping.h"
#include "flow/state/change_columns.h"
#include "plan/changes/table_rules.h"
#include "sql/parser.h"
#include "types/merge.h"

namespace lakeload {
namespace {

// What the rows of a flow give its table.
Result<Schema> TableColumns(const PipelineFlow& each, Schema given) {
  const AutoCdc* changes = each.flow.changes.get();
  if (changes == nullptr) return given;
  for (const Identifier& key : changes->keys) {
    if (FindField(given, key.text)) continue;
    return each.origin.source.FailAt(key.span, kUnresolvedColumn, "The changes have no column {}.{}",
                                     QuoteName(key.text), Suggestion(key.text, FieldNames(given)));
  }
  const std::optional<size_t> slot = FindField(given, kSequenceColumn);
  const DataType sequence = slot ? given[*slot].type : TypeKind::kTimestamp;
  std::erase_if(given, [](const Field& column) { return column.name.starts_with(kHiddenPrefix); });
  if (changes->keeps_history)
    given.append_range(Schema{{std::string(kStartColumn), sequence}, {std::string(kEndColumn), sequence}});
  return given;
}

Status CheckStreams(const Dataset& dataset, const PipelineFlow& each, bool has_stream) {
  const FlowDefinition& flow = each.flow;
  if (dataset.was_view || flow.is_once || !flow.query) return {};
  const bool is_snapshot = flow.changes && flow.changes->is_snapshot;
  const bool must_stream = dataset.statement.kind == RefreshedKind::kStreamingTable && !is_snapshot;
  if (has_stream == must_stream) return {};
  return each.origin.source.FailAt(
      flow.query->span,
      must_stream ? "INVALID_FLOW_QUERY_TYPE.BATCH_RELATION_FOR_STREAMING_TABLE" : "INVALID_FLOW_QUERY_TYPE", "{}",
      must_stream ? "The query reads no stream. Write STREAM before its source, or use a materialized view."
                  : "This reads all of its source each time. Leave STREAM out, or use a streaming table.");
}

Status CheckExpectations(const CommandContext& context, const Dataset& dataset, const Schema& columns) {
  const BoundQuery rows = ScanOf(context.planning, SourceOfBatches(columns, {}));
  for (const Expectation& expectation : dataset.statement.expectations) {
    const SqlSource text(expectation.sql);
    Result<TypedExpr> bound = Binder(context.planning, text).BindCondition(TRY(ParseExpression(text)), rows.columns);
    if (bound) continue;
    return Fail(bound.error(), "In the expectation {} of {}: {}", QuoteName(expectation.name.text), dataset.shown,
                bound.error().message);
  }
  return {};
}

// A materialized view's list may rename the query's columns, and need not give their types.
Schema UnderListedNames(Schema listed, const Schema& given) {
  for (size_t i = 0; i < std::min(listed.size(), given.size()); ++i) {
    if (listed[i].type.Is(TypeKind::kNull)) listed[i].type = given[i].type;
  }
  return listed;
}

}  // namespace

Result<std::optional<Snapshot>> StoredTable(const CommandContext& context, const Dataset& dataset) {
  if (dataset.view || !TRY(context.resolver.catalog().Find(ObjectKind::kTable, dataset.name))) return std::nullopt;
  return TRY(OpenTable(context, dataset.statement.table.name, Use::kDescribe)).snapshot;
}

PlannedTables Analysis::Planned() {
  return [this](const FullName& name) -> Result<std::optional<Schema>> {
    const Dataset* dataset = graph_.Find(name);
    if (dataset == nullptr) return std::nullopt;
    if (std::optional<Schema> columns = TRY(ColumnsOf(*dataset))) return columns;
    return Fail("DELTA_READ_TABLE_WITHOUT_COLUMNS", "The columns of {} are not known before it has rows.",
                dataset->shown);
  };
}

Result<std::optional<Schema>> Analysis::ColumnsOf(const Dataset& dataset) {
  if (known_.contains(&dataset)) return known_[&dataset];
  if (!under_way_.insert(&dataset).second)
    return Fail("PIPELINE_GRAPH_NOT_TOPOLOGICALLY_SORTED", "The pipeline has a cycle through {}.", dataset.shown);
  Result<std::optional<Schema>> columns = Analyse(dataset);
  under_way_.erase(&dataset);
  if (columns) known_[&dataset] = *columns;
  return columns;
}

Result<std::optional<Schema>> Analysis::ColumnsOf(const PipelineFlow& flow, bool is_optional) {
  const FlowInputs inputs = TRY(graph_.InputsOf(context_, {&flow, 1}));
  bool is_known = !inputs.needs_tables;
  for (const Dataset* input : inputs.datasets) is_known &= TRY(ColumnsOf(*input)).has_value();
  if (!is_known) return std::nullopt;
  const DefinitionScope scope(context_, flow.origin, graph_.names(), Planned());
  // What there is to say of the files is said when they are loaded.
  Monitor silent;
  const PlanContext planning = scope.context().planning.With(silent);
  const Result<BoundQuery> query = Binder(planning, flow.origin.source).BindQuery(*flow.flow.query);
  if (query) return TRY(flow.origin.Of(TableColumns(flow, AsNullable(query->ToSchema()))));
  const auto is_unreadable = [&](Input source) {
    source.relation.watermark.reset();
    source.relation.deduplication.reset();
    return !Binder(planning.Fresh().With(source.resolver), source.source).BindRelation(source.relation);
  };
  if (!options_.needs_sources && (is_optional || std::ranges::any_of(inputs.sources, is_unreadable)))
    return std::nullopt;
  return flow.origin.Of(Result<std::optional<Schema>>(Failure(query.error())));
}

Result<std::optional<Schema>> Analysis::Analyse(const Dataset& dataset) {
  TRY(context_.monitor.CheckCancelled());
  const DefinitionScope scope(context_, dataset.origin, {});
  const std::optional<Snapshot> table = TRY(dataset.origin.Of(StoredTable(scope.context(), dataset)));
  const CreateRefreshedStatement& statement = dataset.statement;
  if (table && !dataset.was_view)
    TRY(dataset.origin.Of(CheckKind(scope.context(), statement.table.name, table->metadata(), statement.kind)));
  const Schema held = table ? WithoutMapping(table->schema()) : Schema();
  const std::vector<PipelineFlow> flows = TRY(graph_.FlowsOf(context_, dataset));
  const Properties properties = TRY(graph_.PropertiesOf(context_, dataset, flows));
  const bool is_unchanged = !held.empty() && IsDefinedAlike(properties, table->metadata().configuration);
  const bool grows = statement.kind == RefreshedKind::kStreamingTable;

  DataType row = DataType::Struct(grows ? held : Schema());
  bool is_whole = true;
  for (const PipelineFlow& each : flows) {
    const FlowInputs inputs = TRY(graph_.InputsOf(context_, {&each, 1}));
    TRY(each.origin.Of(CheckStreams(dataset, each, inputs.has_stream)));
    const bool has_sources = !inputs.sources.empty();
    // A stream remembers columns that today's files may lack.
    const std::optional<Schema> given =
        has_sources && is_unchanged && !options_.reads_sources
            ? std::nullopt
            : TRY(ColumnsOf(each, /*is_optional=*/has_sources && grows && !held.empty()));
    if (given) row = WithNewFields(row, VoidAsString(DataType::Struct(*given)));
    is_whole &= given.has_value();
  }
  const Schema& listed = statement.table.columns;
  if (!is_whole && (listed.empty() || !grows)) return is_unchanged ? std::optional(held) : std::nullopt;
  Schema columns = listed.empty() ? row.children() : UnderListedNames(listed, row.children());
  if (grows) columns = WithNewFields(DataType::Struct(columns), DataType::Struct(held)).children();
  if (std::ranges::any_of(flows, [](const PipelineFlow& each) { return each.flow.changes != nullptr; }))
    columns = WithNewFields(DataType::Struct(columns), row).children();
  TRY(dataset.origin.Of(CheckExpectations(scope.context(), dataset, columns)));
  return columns;
}

}  // namespace lakeload
