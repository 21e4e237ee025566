#include "lakeload/pipeline.h"

#include <algorithm>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/ingestion/statements.h"
#include "commands/session/state.h"
#include "pipeline/analysis.h"
#include "pipeline/graph.h"
#include "pipeline/notebook.h"
#include "pipeline/spec.h"
#include "pipeline/update.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

// Takes the statements of one file. SET and USE hold for those after them.
class DefinitionReader {
 public:
  DefinitionReader(const CommandContext& context, PipelineGraph& graph, Origin origin, Bindings bindings)
      : context_(context), graph_(graph), origin_(std::move(origin)), bindings_(std::move(bindings)) {}

  Status Read(std::string_view script, size_t line = 1) {
    for (const auto& [text, start] : SplitStatements(script, {line})) {
      ScriptParser parser(text, bindings_.variables, bindings_.parameters, start);
      while (const std::optional<ParsedStatement> parsed = TRY(origin_.Of(parser.Next()))) {
        origin_.source = parsed->source;
        TRY(origin_.Of(Take(parsed->statement)));
      }
    }
    return {};
  }

  // Any key may be set, for `${key}`. Those of the engine also have their effect.
  Status Set(const std::string& key, const std::string& value) {
    const DefinitionScope scope(context_, origin_, {});
    const auto is_this = [&](const Row& row) { return EqualsIgnoreCase(row[0].text(), key); };
    if (std::ranges::any_of(TRY(Run(scope.context(), SetStatement())).rows, is_this)) {
      TRY(Run(scope.context(), SetStatement{key, value}));
      origin_.zone = scope.context().zone;
    } else if (key.starts_with("spark.sql.") && !key.starts_with("spark.sql.pipelines.")) {
      context_.monitor.Notice(Format("Lakeload has no setting {}, so it has no effect.", Quoted(key)));
    }
    return {};
  }

  [[nodiscard]] const Origin& origin() const { return origin_; }

 private:
  Status Take(const Statement& statement) {
    if (const auto* set = std::get_if<SetStatement>(&statement)) {
      if (!set->key || !set->value) return {};
      // As in Spark, the variable keeps any quotes.
      const std::string_view text = origin_.source.text();
      bindings_.variables[*set->key] = Trim(text.substr(text.find('=') + 1));
      return Set(*set->key, *set->value);
    }
    if (const auto* set = std::get_if<SetTimeZoneStatement>(&statement))
      return Set("spark.sql.session.timeZone", set->zone.text);
    const auto* use = std::get_if<UseStatement>(&statement);
    if (use == nullptr) return graph_.Add(context_, origin_, statement);
    origin_.schema = TRY(DefinitionScope(context_, origin_, {}).context().resolver.Qualify(use->kind, use->name));
    origin_.schema.resize(2, "default");
    return {};
  }

  const CommandContext& context_;
  PipelineGraph& graph_;
  Origin origin_;
  Bindings bindings_;
};

}  // namespace

struct Pipeline::State {
  SessionState& session;
  PipelineOptions options;
  std::optional<PipelineGraph> graph;
  // What each file starts with.
  Origin start;
  std::vector<PythonSource> python_sources;
  // For the query that the session is describing.
  std::optional<Analysis> analysis;
  std::optional<CreateIngestionStatement> ingestion;

  Status Open(const CommandContext& context) {
    PipelineSpec spec = TRY(ReadPipelineSpec(options.path));
    options.bindings.variables.merge(spec.configuration);
    options.continuous |= spec.is_continuous;
    ingestion = std::move(spec.ingestion);
    FullName schema = context.resolver.current_schema();
    if (!spec.catalog.empty()) schema = {spec.catalog, "default"};
    if (!spec.schema.empty()) schema[1] = spec.schema;
    start = {.schema = TRY(context.resolver.Qualify(ObjectKind::kSchema, {schema})), .zone = context.zone};
    graph.emplace(spec.name, start.schema);
    DefinitionReader settings(context, *graph, start, {});
    for (const auto& [key, value] : options.bindings.variables) TRY(settings.Set(key, value));
    start = settings.origin();
    for (const std::string& path : spec.sources) TRY(ReadSource(context, path));
    return {};
  }

  [[nodiscard]] Status Ingest(const CommandContext& context, const CreateIngestionStatement& statement) const {
    if (!options.refresh.empty())
      return Fail("UNSUPPORTED_FEATURE", "An ingestion pipeline refreshes all its tables. Leave --refresh out.");
    TRY(DefineIngestionPipeline(context, statement, /*stores=*/!options.dry_run));
    if (options.dry_run) return {};
    RefreshIngestionStatement refresh{
        statement.name, options.full_refresh_all || !options.full_refresh.empty(), {}, options.continuous};
    for (const std::string& table : options.full_refresh) refresh.tables.push_back(TRY(ParseTableName(table)));
    for (const Row& row : TRY(lakeload::Run(context, refresh)).rows) {
      if (options.on_progress)
        options.on_progress(Format("{}: {} written, {} deleted", row[0].text(), row[2].integer(), row[3].integer()));
    }
    return {};
  }

  [[nodiscard]] Origin OriginIn(std::string file) const { return {std::move(file), {}, start.schema, start.zone}; }

  // As on Databricks, a notebook's cells in other languages do not run.
  Status ReadSource(const CommandContext& context, const std::string& path) {
    const Notebook notebook = TRY(ParseNotebook(path, TRY(ReadWholeFile(LocalStorage(), path))));
    DefinitionReader reader(context, *graph, OriginIn(path), options.bindings);
    std::string code;
    for (const NotebookCell& cell : notebook.cells) {
      if (cell.language == notebook.language && cell.language == "sql") {
        TRY(reader.Read(cell.text, cell.line));
      } else if (cell.language == notebook.language && cell.language == "python") {
        // So that an error names the file's own line.
        code.append(cell.line - 1 - std::min<size_t>(std::ranges::count(code, '\n'), cell.line - 1), '\n')
            .append(cell.text);
      } else if (cell.language != "md") {
        context.monitor.Notice(
            Format("In {}, a pipeline does not run the %{} cell at line {}.", path, cell.language, cell.line));
      }
    }
    if (!code.empty()) python_sources.push_back({path, std::move(code)});
    return {};
  }

  // The session's own temporary views count as the pipeline's.
  Resolver NamesFor(const CommandContext& context) {
    graph->AdoptViews(context.resolver.temporary_views());
    analysis.emplace(context, *graph, Analysis::Options{.needs_sources = true});
    return context.resolver.InsideQuery({.schema = start.schema}, graph->names(), analysis->Planned());
  }
};

Result<Pipeline> Pipeline::Open(Session& session, PipelineOptions options) {
  Pipeline pipeline(std::make_unique<State>(*session.state_, std::move(options)));
  State* state = pipeline.state_.get();
  TRY(state->session.AsStatement(std::bind_front(&State::Open, state)));
  state->session.pipeline_names = std::bind_front(&State::NamesFor, state);
  return pipeline;
}

Pipeline::Pipeline(std::unique_ptr<State> state) : state_(std::move(state)) {}
Pipeline::Pipeline(Pipeline&& other) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&& other) noexcept = default;

Pipeline::~Pipeline() {
  if (state_) state_->session.pipeline_names = nullptr;
}

const std::vector<PythonSource>& Pipeline::python_sources() const { return state_->python_sources; }
const std::map<std::string, std::string>& Pipeline::configuration() const { return state_->options.bindings.variables; }
bool Pipeline::is_continuous() const { return state_->options.continuous; }

Status Pipeline::Define(const std::string& origin, std::string_view script) {
  return state_->session.AsStatement([&](const CommandContext& context) {
    return DefinitionReader(context, state_->graph.value(), state_->OriginIn(origin), {}).Read(script);
  });
}

Status Pipeline::DefineSnapshots(const std::string& origin, const std::string& target, const std::string& flow,
                                 SnapshotFeed feed) {
  state_->graph.value().Add(
      {state_->OriginIn(origin), {.name = {flow}, .target = TRY(ParseTableName(target))}, std::move(feed)});
  return {};
}

Status Pipeline::Run() {
  return state_->session.AsStatement([&](const CommandContext& context) {
    if (state_->ingestion) return state_->Ingest(context, *state_->ingestion);
    state_->graph.value().AdoptViews(context.resolver.temporary_views());
    return UpdatePipeline(state_->session, context, state_->graph.value(), state_->options);
  });
}

}  // namespace lakeload
