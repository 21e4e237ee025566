#include "pipeline/update.h"

#include <algorithm>

#include <ranges>
#include "base/sleep.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/flows/refresher.h"
#include "delta/properties.h"
#include "flow/batch_flows.h"
#include "pipeline/analysis.h"
#include "pipeline/event_log.h"
#include "pipeline/polling.h"
#include "pipeline/updates.h"
#include "sql/parser.h"
#include "types/calendar.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

using namespace std::chrono_literals;

enum class Outcome : uint8_t { kUpToDate, kChanged, kWaiting, kSkipped, kFailed };

std::string Rows(int64_t count) { return Format("{} row{}", count, count == 1 ? "" : "s"); }

std::string Describe(const FlowCounts& counts) {
  if (counts.batches == 0) return "up to date";
  std::string text = Rows(counts.written_rows) + " written";
  if (counts.is_incremental) text += " from only the new ones";
  if (counts.deleted_rows > 0) text += Format(", {} deleted", counts.deleted_rows);
  if (counts.rejected_rows > 0) text += Format(", {} rejected", counts.rejected_rows);
  for (const auto& [name, failed] : counts.expectations.failed) {
    if (failed > 0) text += Format(", {} failed {}", failed, QuoteName(name));
  }
  return text;
}

class Updater {
 public:
  Updater(SessionState& session, const CommandContext& context, PipelineGraph& graph, const PipelineOptions& options)
      : session_(session), context_(context), graph_(graph), options_(options) {}

  Status Run() {
    order_ = TRY(graph_.Resolve(context_));
    TRY(Select());
    retries_ = TRY(Setting("pipelines.maxFlowRetryAttempts", ParseCount, 2));
    const int64_t pause_micros = TRY(Setting("pipelines.trigger.interval", ParseDuration, kMicrosPerSecond));
    if (options_.dry_run) return Analyse({.reads_sources = true, .needs_sources = true});
    // A query may name a column that only the files which are about to be loaded have.
    if (!Analyse({})) TRY(Analyse({.reads_sources = true}));
    TRY(CreateSchemas());
    Status status = UpdateAll();
    while (options_.continuous) {
      is_repeating_ = true;
      // Only a table that has failed is tried again in full.
      std::erase_if(full_, [&](const Dataset* dataset) { return outcomes_[dataset] < Outcome::kWaiting; });
      TRY(Sleep(pause_micros));
      status = UpdateAll();
    }
    return status;
  }

 private:
  void Report(const std::string& line) const {
    if (options_.on_progress) options_.on_progress(line);
  }

  [[nodiscard]] Result<int64_t> Setting(const std::string& key, std::optional<int64_t> (*parse)(std::string_view),
                                        int64_t otherwise) const {
    for (const auto& [given, text] : options_.bindings.variables) {
      if (given != key && given != "spark.sql." + key) continue;
      if (const std::optional<int64_t> number = parse(text)) return *number;
      return Fail("INVALID_CONF_VALUE", "{} cannot be {}.", given, Quoted(text));
    }
    return otherwise;
  }

  [[nodiscard]] Status Sleep(int64_t micros) const {
    return SleepUnlessCancelled(context_.env.clock, context_.monitor, micros);
  }

  Status Select() {
    const Origin origin{.schema = graph_.schema()};
    for (const std::string& name : options_.full_refresh)
      full_.insert(TRY(graph_.Get(context_, origin, TRY(ParseTableName(name)))));
    selected_ = full_;
    for (const std::string& name : options_.refresh)
      selected_.insert(TRY(graph_.Get(context_, origin, TRY(ParseTableName(name)))));
    if (options_.full_refresh_all && !selected_.empty())
      return Fail("CONFLICTING_PIPELINE_REFRESH_OPTIONS", "A full refresh of all tables takes no list of tables.");
    if (selected_.empty()) selected_.insert_range(order_);
    for (const Dataset* dataset : options_.full_refresh_all ? order_ : std::vector<const Dataset*>()) {
      const Properties properties = TRY(graph_.PropertiesOf(context_, *dataset, {}));
      if (BooleanProperty(properties, "pipelines.reset.allowed") != false) full_.insert(dataset);
    }
    return {};
  }

  [[nodiscard]] Status Analyse(Analysis::Options how) const {
    Analysis analysis(context_, graph_, how);
    std::vector<std::string> lines;
    for (const Dataset* dataset : order_) {
      const std::optional<Schema> columns = TRY(analysis.ColumnsOf(*dataset));
      std::set<std::string> inputs;
      for (const Dataset* input : dataset->inputs) inputs.insert(input->shown);
      lines.push_back(Format("{}: {}{}{}{}", dataset->shown,
                             dataset->view ? "view" : ToLower(KindWords(dataset->statement.kind)),
                             columns ? Format(" of {} column{}", columns->size(), columns->size() == 1 ? "" : "s") : "",
                             inputs.empty() ? "" : ", from ", Join(std::ranges::to<std::vector>(inputs), ", ")));
    }
    // Those that a dataset reads are bound with it.
    TRY(graph_.InputsOf(context_, graph_.views()));
    if (!options_.dry_run) return {};
    for (const PipelineFlow& view : graph_.views()) TRY(analysis.ColumnsOf(view));
    std::ranges::for_each(lines, std::bind_front(&Updater::Report, this));
    Report(Format("{} is valid. Nothing was written.", graph_.name()));
    return {};
  }

  [[nodiscard]] Status CreateSchemas() const {
    std::set<FullName> schemas = {graph_.schema()};
    for (const Dataset* dataset : selected_) schemas.insert({dataset->name[0], dataset->name[1]});
    for (const FullName& schema : schemas) {
      if (TRY(context_.resolver.catalog().Find(ObjectKind::kSchema, schema))) continue;
      TRY(lakeload::Run(context_,
                        CreateStatement{.kind = ObjectKind::kSchema, .name = {schema}, .if_not_exists = true}));
    }
    return {};
  }

  Status UpdateAll() {
    const int64_t started = context_.env.clock.NowMicros();
    int64_t flushed = started;
    log_.StartUpdate(!full_.empty());
    has_news_ = !is_repeating_;
    Status first_failure;
    for (const Dataset* dataset : order_) {
      if (!selected_.contains(dataset) || context_.monitor.cancelled) continue;
      Status status = Visit(*dataset);
      if (first_failure) first_failure = std::move(status);
      if (has_news_ && context_.env.clock.NowMicros() - flushed > 5 * kMicrosPerSecond) {
        log_.Flush();
        flushed = context_.env.clock.NowMicros();
      }
    }
    if (context_.monitor.cancelled)
      first_failure =
          Fail({"CANCELLED", ErrorKind::kCancelled}, "The update was cancelled. The next goes on from here.");
    const auto count = [&](Outcome outcome) { return std::ranges::count(std::views::values(outcomes_), outcome); };
    std::string summary =
        Format("{}: {} updated, {} up to date", graph_.name(), count(Outcome::kChanged), count(Outcome::kUpToDate));
    for (const auto& [outcome, word] : {std::pair(Outcome::kWaiting, "waiting"), std::pair(Outcome::kFailed, "failed"),
                                        std::pair(Outcome::kSkipped, "skipped")})
      summary += count(outcome) > 0 ? Format(", {} {}", count(outcome), word) : "";
    summary += SecondsSince(started);
    log_.EndUpdate(first_failure ? "COMPLETED" : (context_.monitor.cancelled ? "CANCELED" : "FAILED"), summary,
                   first_failure);
    if (has_news_) Report(summary);
    has_news_ ? log_.Flush() : log_.Discard();
    return first_failure;
  }

  [[nodiscard]] std::string SecondsSince(int64_t micros) const {
    return Format(" ({:.2f} s)", static_cast<double>(context_.env.clock.NowMicros() - micros) / kMicrosPerSecond);
  }

  // While it repeats, only changes are worth a line.
  void Conclude(const Dataset& dataset, Outcome outcome, const std::string& text) {
    const bool is_same = std::exchange(outcomes_[&dataset], outcome) == outcome;
    if (is_repeating_ && outcome != Outcome::kChanged && (is_same || outcome == Outcome::kUpToDate)) return;
    has_news_ = true;
    Report(Format("{}: {}", dataset.shown, text));
  }

  // False if a dataset that it reads stands in the way.
  Result<bool> CheckInputs(const Dataset& dataset) {
    const Dataset* obstacle = nullptr;
    Outcome outcome = Outcome::kWaiting;
    for (const Dataset* input : dataset.inputs) {
      if (outcomes_.contains(input) && outcomes_[input] >= Outcome::kSkipped) {
        obstacle = input;
        outcome = Outcome::kSkipped;
        break;
      }
      const std::optional<Snapshot> table = TRY(StoredTable(context_, *input));
      if (!input->view && (!table || (table->schema().empty() && dataset.whole_inputs.contains(input))))
        obstacle = input;
    }
    if (obstacle == nullptr) return true;
    const std::string why = outcome == Outcome::kSkipped ? Format("skipped, as {} is not up to date", obstacle->shown)
                                                         : Format("waiting for the first rows of {}", obstacle->shown);
    log_.AddFlow(dataset, "", "SKIPPED", why);
    Conclude(dataset, outcome, why);
    return false;
  }

  Status Visit(const Dataset& dataset) {
    const int64_t started = context_.env.clock.NowMicros();
    const Result<bool> may_run = CheckInputs(dataset);
    if (may_run == false) return {};
    Status status;
    Backoff pauses{250ms, 1min};
    std::vector<std::string> parts;
    bool has_changed = false;
    for (int64_t attempt = 0;; ++attempt) {
      std::vector<RefreshCounts> refreshes;
      status = may_run.and_then([&](bool) { return Update(dataset, refreshes); });
      for (const auto& [flow, counts] : refreshes | std::views::join) {
        if (counts.batches == 0 && (!status || is_repeating_)) continue;
        has_changed |= counts.batches > 0;
        log_.AddFlow(dataset, flow, "COMPLETED", Describe(counts), counts);
        if (counts.batches > 0)
          parts.push_back(Describe(counts) +
                          (refreshes[0].size() > 1 && !flow.empty() ? " by " + QuoteName(flow) : ""));
      }
      if (status || context_.monitor.cancelled) break;
      log_.AddFlow(dataset, "", "FAILED", status.error().ToString(), {}, status);
      // A pipeline that repeats tries again in its next round.
      if (attempt >= retries_ || is_repeating_) break;
      Report(Format("{}: retry {} of {}, after {}", dataset.shown, attempt + 1, retries_, status.error().error_class));
      TRY(Sleep(std::chrono::microseconds(pauses.Take()).count()));
    }
    if (context_.monitor.cancelled && !status) return status;
    if (!status) parts.push_back("failed: " + status.error().ToString());
    const Outcome outcome = status ? (has_changed ? Outcome::kChanged : Outcome::kUpToDate) : Outcome::kFailed;
    Conclude(dataset, outcome,
             parts.empty() ? "up to date" : Join(parts, "; ") + (status ? SecondsSince(started) : ""));
    if (status) return {};
    seen_.erase(&dataset);
    return Fail(status.error(), "{} was not updated. {}", dataset.shown, status.error().message);
  }

  Status Update(const Dataset& dataset, std::vector<RefreshCounts>& refreshes) {
    std::vector<PipelineFlow> flows = TRY(graph_.FlowsOf(context_, dataset));
    const auto fed = std::ranges::find_if(flows, [](const PipelineFlow& each) { return each.feed != nullptr; });
    bool is_full = full_.contains(&dataset);
    if (fed == flows.end()) return Refresh(dataset, flows, is_full, refreshes.emplace_back());
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): each snapshot's flow takes its place.
    const PipelineFlow feed = *fed;
    std::optional<std::string> last = is_full ? std::nullopt : TRY(LastVersion(dataset, feed));
    while (const std::optional<std::string> statement = TRY(feed.feed(last))) {
      const std::optional<ParsedStatement> parsed = TRY(ScriptParser(*statement).Next());
      const auto* create = parsed ? std::get_if<CreateFlowStatement>(&parsed->statement) : nullptr;
      if (create == nullptr) return Fail("INVALID_PIPELINE", "A feed of snapshots must give CREATE FLOW.");
      *fed = {feed.origin, create->flow};
      fed->origin.source = parsed->source;
      TRY(Refresh(dataset, flows, std::exchange(is_full, false), refreshes.emplace_back()));
      // A function that gives an old version would be called for ever.
      if (const std::optional<std::string> before = std::exchange(last, TRY(LastVersion(dataset, feed)));
          before == last)
        break;
    }
    return refreshes.empty() ? Refresh(dataset, flows, is_full, refreshes.emplace_back()) : Status();
  }

  [[nodiscard]] Result<std::optional<std::string>> LastVersion(const Dataset& dataset, const PipelineFlow& feed) const {
    const std::optional<Snapshot> table = TRY(StoredTable(context_, dataset));
    if (!table) return std::nullopt;
    return LastSnapshotVersion(*table, FlowIdOf(StreamIdOf(table->metadata()), feed.flow.name.text));
  }

  // As a statement of its own, so that its lineage holds only what it reads.
  Status Refresh(const Dataset& dataset, std::span<const PipelineFlow> flows, bool is_full, RefreshCounts& counts) {
    const auto refresh = [&](const CommandContext& outer) -> Result<CommandResult> {
      const DefinitionScope scope(outer, dataset.origin, {});
      if (dataset.view)
        return is_repeating_ && outcomes_[&dataset] < Outcome::kWaiting ? CommandResult()
                                                                        : lakeload::Run(scope.context(), *dataset.view);
      CreateRefreshedStatement statement = dataset.statement;
      // Without this, a view that uses the time of day would be recomputed in each round.
      if (is_repeating_ && statement.kind == RefreshedKind::kMaterializedView &&
          outcomes_[&dataset] < Outcome::kWaiting && HasUpdates(outer, statement.table.name, seen_[&dataset]) == false)
        return CommandResult{.feeds_tables = false};
      statement.or_refresh = !is_full;
      statement.table.or_replace = is_full;
      TRY(DefineAndRefresh(scope.context(), statement, TRY(graph_.PropertiesOf(outer, dataset, flows)), counts));
      const auto has_batches = [](const auto& flow) { return flow.second.batches > 0; };
      return CommandResult{.feeds_tables = std::ranges::any_of(counts, has_batches)};
    };
    return session_.RunCommand(dataset.origin.source, refresh, {});
  }

  SessionState& session_;
  const CommandContext& context_;
  PipelineGraph& graph_;
  const PipelineOptions& options_;
  EventLog log_{context_, graph_};
  std::vector<const Dataset*> order_;
  std::set<const Dataset*> selected_;
  std::set<const Dataset*> full_;
  int64_t retries_ = 0;
  // Set once a continuous pipeline is past its first update.
  bool is_repeating_ = false;
  // Whether the update has done anything worth recording.
  bool has_news_ = false;
  std::map<const Dataset*, Outcome> outcomes_;
  std::map<const Dataset*, SeenInputs> seen_;
};

}  // namespace

Status UpdatePipeline(SessionState& session, const CommandContext& context, PipelineGraph& graph,
                      const PipelineOptions& options) {
  return Updater(session, context, graph, options).Run();
}

}  // namespace lakeload
