#include "runner.h"

#include <algorithm>

#include "catalog/authority.h"
#include "catalog/principals.h"
#include "commands/commands.h"
#include "commands/flows/copy_into.h"
#include "oracle.h"
#include "sources/registry.h"
#include "sql/parser.h"

namespace lakeload::simulation {

Result<CommandResult> Runner::Execute(const SqlSource& source, const Command& command) {
  const Env env{machine_, machine_};
  CloudStorage storage(machine_, machine_);
  Authority authority(catalog_, storage, std::string(kAdministrator));
  Resolver resolver(catalog_, &authority);
  TimeZone zone;
  Settings settings{.checks_retention = false};
  Monitor monitor;
  Engine engine(catalog_.warehouse(), monitor);
  const auto run = [&](const BoundQuery& query) {
    return engine.Run(query).and_then([](const StreamPtr& rows) { return ReadRows(*rows); });
  };
  const PlanContext planning{env, resolver, monitor, {zone, machine_.NowMicros(), "main", "default"}, AllSourceKinds(),
                             run};
  machine_.Log("runs", source.text());
  Result<CommandResult> result = Catching("INTERNAL_ERROR", "It threw", [&] {
    return command({env, resolver, zone, monitor, source, engine, planning, settings});
  });
  machine_.Log("ends", result ? "" : result.error().ToString());
  if (!result)
    machine_.Require(result.error().error_class != "INTERNAL_ERROR", "an internal error", result.error().message);
  return result;
}

Result<CommandResult> Runner::Sql(const std::string& sql) {
  const ParsedStatement parsed = TRY(ScriptParser(sql).Next()).value();
  return Execute(parsed.source, [&](const CommandContext& context) {
    return std::visit(
        [&]<typename Kind>(const Kind& statement) -> Result<CommandResult> {
          if constexpr (std::is_same_v<Kind, CopyIntoStatement>) {
            return RunCopyInto(context, statement);
          } else if constexpr (requires { lakeload::Run(context, statement); }) {
            return lakeload::Run(context, statement);
          } else {
            return Fail("INTERNAL_ERROR", "No actor runs queries.");
          }
        },
        parsed.statement);
  });
}

Result<CommandResult> Runner::Stream(std::string query, std::function<void(const StreamProgress&)> on_progress,
                                     const std::string& primary_keys) {
  StreamJob job{.query = std::move(query),
                .table = kTable,
                .options = {{"checkpointLocation", kCheckpoint}, {"mergeSchema", "true"}},
                .listener = {.on_progress = std::move(on_progress)}};
  if (!primary_keys.empty()) job.options["primaryKeys"] = primary_keys;
  return Execute(SqlSource(job.query), [&](const CommandContext& context) {
    return RunStreamJob(context, job).transform([] { return CommandResult(); });
  });
}

void Runner::TakeTurns(int64_t turns, const std::function<void()>& happen) {
  constexpr size_t kMostActors = 3;
  for (; turns > 0 && state_.violation.empty(); --turns) {
    happen();
    for (Actor& actor : state_.actors) actor.paused_turns = std::max<int64_t>(actor.paused_turns - 1, 0);
    for (int64_t slices = Draw(12); slices > 0 || (state_.actors.size() >= kMostActors && !OneIn(50)); --slices) {
      if (state_.actors.empty()) break;
      if (Actor& actor = Pick(state_.actors); actor.paused_turns == 0) machine_.Resume(actor);
    }
  }
  while (!state_.actors.empty()) {
    Actor& actor = Pick(state_.actors);
    if (actor.paused_turns == 0 || OneIn(100)) machine_.Resume(actor);
  }
  machine_.DeliverDelayed();
}

}  // namespace lakeload::simulation
