#include "commands/ingestion/refresh.h"

#include <algorithm>
#include <deque>

#include "base/sleep.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/ingestion/log_table.h"

namespace lakeload {
namespace {

// The intervals of a continuous refresh. It looks at the log, at its tables' definitions although the log has not
// moved, and at the tables that are read by queries or have failed.
constexpr int64_t kPollMicros = 200'000;
constexpr int64_t kSurveyMicros = 5'000'000;
constexpr int64_t kQueryMicros = 60'000'000;
// It looks for new tables. An API may allow only so many requests a day.
constexpr int64_t kListMicros = 10'000'000;
constexpr int64_t kListWithoutLogMicros = 900'000'000;

// Refreshes one definition of a pipeline, once or again and again.
class PipelineRefresher {
 public:
  // The context is the pipeline's own.
  PipelineRefresher(const CommandContext& context, const IngestionPipeline& pipeline, bool is_continuous)
      : context_(context), pipeline_(pipeline), is_continuous_(is_continuous) {}

  Status FindTables() {
    listed_micros_ = clock_.NowMicros();
    tables_ = TRY(pipeline_.FindTables(context_));
    return {};
  }

  // Without names, all of them.
  Status StartOver(std::span<const QualifiedName> names) {
    for (const IngestedTable& table : tables_) states_[table.destination].is_full = names.empty();
    for (const QualifiedName& name : names) {
      const FullName full = TRY(context_.resolver.Qualify(ObjectKind::kTable, name));
      if (!states_.contains(full))
        return Fail(kTableNotFound, "The pipeline {} has no table {}.", QuoteName(pipeline_.name()), SpellName(full));
      states_[full].is_full = true;
    }
    return {};
  }

  // False if the pipeline has been dropped or redefined.
  [[nodiscard]] Result<bool> IsCurrent() const {
    const CatalogObject& own = pipeline_.object;
    const std::optional<CatalogObject> stored = TRY(catalog_.Find(own.kind, own.name));
    return stored && stored->credential == own.credential && stored->owner == own.owner &&
           stored->view.value().sql == own.view.value().sql;
  }

  // Likewise, and then it does nothing.
  Result<bool> Refresh() {
    const int64_t now = clock_.NowMicros();
    if (now >= listed_micros_ + (feed_ || tables_.empty() ? kListMicros : kListWithoutLogMicros)) TRY(FindTables());
    // A schema that has lost its last table may still have a slot.
    if (!feed_ && (std::ranges::any_of(tables_, &IngestedTable::follows_log) ||
                   TRY(catalog_.storage().Stat(TRY(pipeline_.Reader(context_)).state_file))))
      feed_.emplace(context_.planning, TRY(pipeline_.Reader(context_)), catalog_.storage(), is_continuous_);
    const bool has_waited = feed_ && TRY(feed_->Lock());
    if (!TRY(IsCurrent())) return false;
    // Else this reader would let go of a table that the other has just found.
    if (has_waited && clock_.NowMicros() > listed_micros_ + kPollMicros) TRY(FindTables());
    if (feed_ && (has_waited || now >= surveyed_micros_ + kSurveyMicros || TRY(feed_->HasNews()))) TRY(FollowLog());
    for (const IngestedTable& table : tables_) {
      State& state = states_[table.destination];
      if (table.follows_log() || now < state.next_micros) continue;
      End(table, DefineDestination(context_, pipeline_, table, state.is_full, state.counts));
      state.next_micros = now + kQueryMicros;
      TRY(context_.monitor.CheckCancelled());
    }
    context_.resolver.RecordLineage(now, context_.monitor);
    return true;
  }

  void Disconnect() { feed_.reset(); }

  Result<CommandResult> Report() {
    CommandResult result{TextColumns({"table", "source"})};
    for (const char* name : {"num_written_rows", "num_deleted_rows"}) result.schema.push_back({name, TypeKind::kLong});
    std::optional<Error> failure;
    for (const IngestedTable& table : tables_) {
      const State& state = states_[table.destination];
      result.rows.push_back({SpellName(table.destination), SpellName(table.source.name), state.counts.written_rows,
                             state.counts.deleted_rows});
      if (state.status) continue;
      if (failure) failure->message += "\n" + state.status.error().message;
      if (!failure) failure = state.status.error();
    }
    if (failure) return Failure(*failure);
    return result;
  }

 private:
  struct State {
    bool is_full = false;
    bool is_defined = false;
    FlowCounts counts;
    Status status;
    // It is left alone until then.
    int64_t next_micros = 0;
  };

  // A refresh that goes on tells each fault once.
  void End(const IngestedTable& table, Status status) {
    State& state = states_[table.destination];
    if (!status) {
      status.error().message.insert(0, Format("In {}: ", SpellName(table.destination)));
      state.next_micros = clock_.NowMicros() + kQueryMicros;
      if (is_continuous_ && (state.status || state.status.error().message != status.error().message))
        context_.monitor.Notice(status.error().ToString());
    }
    state.is_full &= !status;
    state.status = std::move(status);
  }

  // A table that exists takes the properties that the pipeline now gives it.
  Result<FeedTable> Open(const IngestedTable& table, LogDestination& destination) {
    State& state = states_[table.destination];
    if (!state.is_defined && TRY(FindDestination(context_, pipeline_, table)))
      TRY(DefineDestination(context_, pipeline_, table, /*is_full=*/false, state.counts));
    state.is_defined = true;
    FeedTable wanted = TRY(destination.Open());
    wanted.is_paused = clock_.NowMicros() < state.next_micros;
    return wanted;
  }

  Status FollowLog() {
    surveyed_micros_ = clock_.NowMicros();
    std::deque<LogDestination> destinations;
    std::vector<std::pair<const IngestedTable*, bool>> followed;
    std::vector<FeedTable> wanted;
    for (const IngestedTable& table : tables_) {
      if (!table.follows_log()) continue;
      State& state = states_[table.destination];
      Result<FeedTable> opened =
          Open(table, destinations.emplace_back(context_, pipeline_, table, state.counts, state.is_full));
      if (!opened) End(table, Failure(opened.error()));
      // Its position is unknown, so the server must keep all.
      wanted.push_back(opened ? *std::move(opened)
                              : FeedTable{.id = NameKey(table.destination),
                                          .name = table.source.name,
                                          .is_paused = true,
                                          .is_unknown = true});
      followed.emplace_back(&table, wanted.back().is_paused);
    }
    LogFeed& feed = feed_.value();
    TRY(feed.Survey(std::move(wanted)));
    while (const std::optional<FeedBatch> batch = TRY(feed.Next(/*is_limited=*/true)))
      TRY(feed.Close(*batch, destinations[batch->table].Commit(feed, *batch)));
    for (size_t index = 0; index < followed.size(); ++index) {
      if (!followed[index].second) End(*followed[index].first, feed.StatusOf(index));
    }
    return {};
  }

  const CommandContext& context_;
  const IngestionPipeline& pipeline_;
  bool is_continuous_;
  Catalog& catalog_ = context_.resolver.catalog();
  Clock& clock_ = context_.env.clock;
  std::vector<IngestedTable> tables_;
  std::map<FullName, State> states_;
  std::optional<LogFeed> feed_;
  int64_t listed_micros_ = 0;
  int64_t surveyed_micros_ = 0;
};

// Until the pipeline is dropped or redefined. It outlasts a server that is away for a while.
Status KeepRefreshing(const CommandContext& context, PipelineRefresher& refresher) {
  constexpr int64_t kLongestPauseMicros = 30'000'000;
  const std::function<Status()> check_privileges = context.resolver.RecheckPrivileges();
  for (int64_t pause = kPollMicros;;) {
    TRY(SleepUnlessCancelled(context.env.clock, context.monitor, pause));
    if (!TRY(refresher.IsCurrent())) return {};
    const Result<bool> goes_on = check_privileges().and_then([&] { return refresher.Refresh(); });
    if (goes_on == false) return {};
    if (!goes_on && goes_on.error().kind != ErrorKind::kUnavailable) return Failure(goes_on.error());
    if (!goes_on && pause == kPollMicros) context.monitor.Notice("Trying again. " + goes_on.error().ToString());
    if (!goes_on) refresher.Disconnect();
    pause = goes_on ? kPollMicros : std::min(2 * pause, kLongestPauseMicros);
  }
}

}  // namespace

Result<CommandResult> RefreshPipeline(const CommandContext& context, const CatalogObject& object,
                                      RefreshIngestionStatement statement) {
  Catalog& catalog = context.resolver.catalog();
  bool was_continuous = false;
  while (true) {
    const IngestionPipeline pipeline = TRY(IngestionPipeline::Of(TRY(catalog.Get(object.kind, object.name))));
    const std::unique_ptr<NestedContext> own = TRY(pipeline.Enter(context));
    const int64_t started = context.env.clock.NowMicros();
    // A definition that has lost its CONTINUOUS gets one last refresh.
    if (!pipeline.statement.is_continuous && std::exchange(was_continuous, false)) statement.is_continuous = false;
    was_continuous = pipeline.statement.is_continuous;
    PipelineRefresher refresher(own->context(), pipeline, statement.is_continuous);
    TRY(refresher.FindTables());
    if (statement.full) TRY(refresher.StartOver(statement.tables));
    if (!TRY(refresher.Refresh())) continue;
    statement.full = false;
    if (!statement.is_continuous) {
      CommandResult result = TRY(refresher.Report());
      // A DROP may be waiting for this refresh to end.
      std::ignore = SetLastRefresh(catalog, object, started);
      return result;
    }
    TRY(KeepRefreshing(context, refresher));
    if (!TRY(catalog.Find(object.kind, object.name))) return CommandResult();
  }
}

}  // namespace lakeload
