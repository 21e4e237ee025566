#include "lakeload/scheduler.h"

#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/ingestion/definition.h"
#include "pipeline/polling.h"
#include "pipeline/updates.h"
#include "sql/schedule.h"

namespace lakeload {
namespace {

using namespace std::chrono_literals;

constexpr Backoff kRetries{5s, 15min};

Result<std::vector<CatalogObject>> AllTables(Catalog& catalog) {
  std::vector<CatalogObject> level = {{}};
  for (const ObjectKind kind : {ObjectKind::kCatalog, ObjectKind::kSchema, ObjectKind::kTable}) {
    std::vector<CatalogObject> children;
    for (const CatalogObject& parent : level)
      std::ranges::move(TRY(catalog.List(kind, parent.name)), std::back_inserter(children));
    level = std::move(children);
  }
  return level;
}

// A continuous refresh never ends, so it has a thread of its own, and takes none of the host's.
class ContinuousRefresh {
 public:
  ContinuousRefresh(const std::string& warehouse, const std::string& owner, const std::string& pipeline)
      : thread_([=, this](const std::stop_token& stop) {
          const auto note = [this](const std::string& text) {
            const std::scoped_lock lock(mutex_);
            notices_.push_back(text);
          };
          const auto refresh = [&](const CommandContext& context) {
            return Run(context, RefreshIngestionStatement{.name = {pipeline}, .is_continuous = true});
          };
          const Result<CommandResult> done =
              SessionState::Open({.warehouse = warehouse, .on_notice = note, .principal = owner})
                  .and_then([&](const auto& session) { return RunLook(stop, *session, refresh); });
          const std::scoped_lock lock(mutex_);
          outcome_ = done.transform([](const CommandResult&) {});
        }) {}

  // As a RefreshPoll, which also passes on the notices so far.
  std::optional<Status> Poll(const std::function<void(const std::string&)>& tell) {
    const std::scoped_lock lock(mutex_);
    std::ranges::for_each(std::exchange(notices_, {}), tell);
    return outcome_;
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> notices_;
  std::optional<Status> outcome_;
  std::jthread thread_;
};

class Scheduler {
 public:
  Scheduler(const std::stop_token& stop, const std::string& warehouse, const SchedulerHost& host)
      : stop_(stop), warehouse_(warehouse), host_(host) {}

  void Look() {
    for (auto& [name, table] : tables_) {
      if (const std::optional<Status> outcome = table.running ? table.running() : std::nullopt) End(name, *outcome);
    }
    std::set<std::string> faults;
    const Result<std::vector<DueTable>> due = SessionState::Open({warehouse_}).and_then([&](const auto& session) {
      return RunLook(stop_, *session, [&](const CommandContext& context) { return FindDue(context, faults); });
    });
    if (stop_.stop_requested()) return;
    if (!due) faults.insert(due.error().ToString());
    for (const std::string& fault : faults) {
      if (!told_faults_.contains(fault)) host_.on_notice("Cannot look for schedules: " + fault);
    }
    told_faults_ = faults;
    for (const DueTable& table : due.value_or(std::vector<DueTable>())) {
      const Status started = Start(table);
      if (stop_.stop_requested()) return;
      if (!started) End(SpellName(table.name), started);
    }
  }

 private:
  struct DueTable {
    FullName name;
    std::string owner;
    // It has TRIGGER ON UPDATE, and so is refreshed only if one of its inputs has something new.
    bool awaits_update = false;
    // It may also refresh an ingestion pipeline, whose name has one part. Empty for one that is continuous.
    std::string sql;
  };

  struct TableState {
    // Empty unless a refresh is running.
    RefreshPoll running;
    int64_t started_micros = 0;
    // When the last refresh that succeeded began. One that finds nothing new leaves no commit to count from.
    int64_t refreshed_micros = 0;
    Backoff retries = kRetries;
    Timer::time_point not_before;
    // For TRIGGER ON UPDATE: the inputs as they were just before the last refresh.
    SeenInputs inputs;
  };

  // A table that cannot be read adds to `faults`, and does not hold up the others.
  Result<std::vector<DueTable>> FindDue(const CommandContext& context, std::set<std::string>& faults) const {
    std::vector<DueTable> due;
    std::vector<CatalogObject> objects = TRY(AllTables(context.resolver.catalog()));
    std::erase_if(objects, [](const CatalogObject& object) { return object.view.has_value(); });
    objects.append_range(TRY(context.resolver.catalog().List(ObjectKind::kIngestionPipeline, {})));
    for (const CatalogObject& object : objects) {
      TRY(context.monitor.CheckCancelled());
      const Result<std::optional<DueTable>> table =
          object.kind == ObjectKind::kTable ? IfDue(context, object) : IfPipelineIsDue(context, object);
      if (!table) faults.insert(Format("{}: {}", SpellName(object.name), table.error().ToString()));
      if (table && *table) due.push_back(**table);
    }
    return due;
  }

  [[nodiscard]] Result<std::optional<DueTable>> IfDue(const CommandContext& context,
                                                      const CatalogObject& object) const {
    const OpenedTable table = TRY(OpenTable(context, {object.name}, Use::kDescribe));
    if (!RefreshedKindOf(table.snapshot.metadata())) return std::nullopt;
    const std::optional<Schedule> schedule =
        TRY(ReadDefinition(table.snapshot.metadata(), table.shown)).statement.schedule;
    if (!schedule) return std::nullopt;
    const bool awaits_update = schedule->kind == Schedule::Kind::kOnUpdate;
    const auto known = tables_.find(SpellName(object.name));
    const int64_t last = known == tables_.end() ? 0 : known->second.refreshed_micros;
    const std::optional<int64_t> due = awaits_update
                                           ? last + schedule->interval_micros
                                           : TRY(NextDue(*schedule, std::max(last, table.snapshot.modified_micros())));
    if (!due || *due > context.env.clock.NowMicros()) return std::nullopt;
    return DueTable{object.name, object.owner, awaits_update, "REFRESH TABLE " + SpellName(object.name)};
  }

  static Result<std::optional<DueTable>> IfPipelineIsDue(const CommandContext& context, const CatalogObject& object) {
    const CreateIngestionStatement statement = TRY(IngestionPipeline::Of(object)).statement;
    if (!statement.is_continuous) {
      if (!statement.schedule) return std::nullopt;
      const int64_t last =
          TRY(LastRefreshMicros(context.resolver.catalog(), object)).value_or(object.created_millis * 1000);
      if (TRY(NextDue(*statement.schedule, last)).value_or(INT64_MAX) > context.env.clock.NowMicros())
        return std::nullopt;
    }
    return DueTable{object.name, object.owner, false,
                    statement.is_continuous ? "" : "REFRESH INGESTION PIPELINE " + SpellName(object.name)};
  }

  Status Start(const DueTable& due) {
    const std::string name = SpellName(due.name);
    TableState& table = tables_[name];
    if (table.running || Timer::now() < table.not_before) return {};
    if (due.awaits_update) {
      const auto session = TRY(SessionState::Open({.warehouse = warehouse_, .principal = due.owner}));
      const auto look = [&](const CommandContext& context) { return HasUpdates(context, {due.name}, table.inputs); };
      const Timer::time_point asked = Timer::now();
      const bool has_updates = TRY(RunLook(stop_, *session, look));
      // A source that is slow to answer, such as a large table of a database, is asked less often.
      table.not_before = Timer::now() + std::min<Timer::duration>(50 * (Timer::now() - asked), 1min);
      if (!has_updates) return {};
    }
    table.started_micros = SystemClock().NowMicros();
    if (!due.sql.empty()) {
      table.running = TRY(host_.start(name, due.owner, due.sql));
      return {};
    }
    table.running = [this, name, refresh = std::make_shared<ContinuousRefresh>(warehouse_, due.owner, due.name[0])] {
      return refresh->Poll([&](const std::string& text) { host_.on_notice(name + ": " + text); });
    };
    return {};
  }

  void End(const std::string& name, const Status& outcome) {
    TableState& table = tables_[name];
    table.running = nullptr;
    host_.on_end(name, outcome);
    if (outcome) {
      table.refreshed_micros = table.started_micros;
      table.retries = kRetries;
      return;
    }
    const std::chrono::milliseconds pause = table.retries.Take();
    host_.on_notice(Format("The refresh of {} failed, and is tried again in {} s: {}", name, pause / 1s,
                           outcome.error().ToString()));
    table.not_before = Timer::now() + pause;
    // What was new has not been loaded, so it must count as new again.
    table.inputs = {};
  }

  const std::stop_token& stop_;
  const std::string& warehouse_;
  const SchedulerHost& host_;
  std::map<std::string, TableState> tables_;
  std::set<std::string> told_faults_;
};

}  // namespace

void RunSchedules(const std::stop_token& stop, const std::string& warehouse, const SchedulerHost& host) {
  Scheduler scheduler(stop, warehouse, host);
  for (Timer::time_point next = Timer::now(); SleepUntil(stop, next);) {
    const Timer::time_point started = Timer::now();
    scheduler.Look();
    // A look opens every table, so a large warehouse is looked at less often.
    next = Timer::now() + std::clamp<Timer::duration>(20 * (Timer::now() - started), 1s, 1min);
  }
}

}  // namespace lakeload
