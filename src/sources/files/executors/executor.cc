#include "sources/files/executors/executor.h"

#include <cstdio>

#include "catalog/principals.h"
#include "catalog/sqlite_file.h"
#include "lakeload/executors.h"
#include "query/table_target.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

// A reader takes a file that it does not find for one that is gone. Only the coordinator can tell if it is.
Result<std::vector<size_t>> FindUnseen(Storage& storage, const Task& task, const TaskResult& result) {
  std::vector<size_t> unseen;
  for (size_t i = 0; i < result.slices.size(); ++i) {
    if (result.slices[i].left_out && task[i].file->size > 0 && !TRY(IsAsListed(storage, *task[i].file)))
      unseen.push_back(i);
  }
  return unseen;
}

Status RunShipped(const ShippedLoad& load, const ShippedTask& slices, TaskReply& reply) {
  CloudStorage storage(LocalStorage(), SystemClock());
  for (const auto& [url, access] : load.accesses) storage.UseAccess(url, access);
  if (!TRY(storage.Stat(load.witness)))
    return NotSharedFailure(Format("An executor does not see the table at {}", load.inputs.location));
  Monitor monitor;
  Engine engine(P_tmpdir, monitor);
  DetachedPlanner planner(storage, engine);
  const TaskContext context = TRY(planner.Plan(load.inputs));
  Task task;
  for (const ShippedSlice& slice : slices) task.push_back({&slice.file, slice.range});
  reply.result = RunTask(context, task, [](int64_t) { return true; });
  reply.unseen = TRY(FindUnseen(storage, task, reply.result));
  return {};
}

}  // namespace

Result<TaskContext> DetachedPlanner::Plan(const PlanInputs& inputs) {
  const Env env{storage_, SystemClock()};
  // Without its tables, so that no look-up gives a wrong answer.
  catalog_.emplace(env, "", TRY(SqliteFile::Open(":memory:")));
  authority_.emplace(*catalog_, storage_, std::string(kAdministrator));
  resolver_.emplace(*catalog_, &*authority_).temporary_views() = inputs.temporary_views;
  const PlanContext& context =
      context_.emplace(env, *resolver_, silent_, inputs.session, AllSourceKinds(), [this](const BoundQuery& query) {
        return engine_.Run(query).and_then([](const StreamPtr& rows) { return ReadRows(*rows); });
      });
  context.shared->may_keep_state = true;
  LoadPlan plan = TRY(PlanLoad(context, inputs.shape, inputs.table_schema, inputs.source));
  TableTarget target = TRY(MakeTarget(context, engine_, inputs.location, inputs.metadata, /*with_expectations=*/true));
  return TaskContext{env, engine_, std::move(plan), std::move(target)};
}

std::string RunExecutorTask(std::string_view load, std::string_view task) {
  TaskReply reply;
  const Status ran = Catching("INTERNAL_ERROR", "An executor's task failed", [&]() -> Status {
    const ShippedLoad shipped = TRY(Unpack<ShippedLoad>(load));
    return RunShipped(shipped, TRY(Unpack<ShippedTask>(task)), reply);
  });
  if (!ran) reply.refusal = ran.error();
  return Pack(reply);
}

}  // namespace lakeload
