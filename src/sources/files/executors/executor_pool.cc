#include "sources/files/executors/executor_pool.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "delta/data_files.h"
#include "delta/presence.h"
#include "sources/files/executors/executor.h"
#include "storage/path.h"

namespace lakeload {
namespace {

// Each executor would start the same sequence again.
bool HasSeededRandom(const TypedExpr& expr) {
  return (expr.kind == TypedKind::kNative && expr.is_volatile && expr.type.IsFloating() && !expr.args.empty()) ||
         std::ranges::any_of(expr.args, HasSeededRandom);
}

// Empty if there is none.
std::string_view ReasonToStay(const PlanInputs& inputs, const TaskContext& own, CloudStorage& storage) {
  if (std::ranges::any_of(storage.Accesses(), [](const auto& access) { return !access.second.sftp.empty(); }))
    return "it reads from an SFTP server";
  if (own.plan.whole) return "its query does not work row by row";
  if (!own.target.identities.empty()) return "the table has an identity column";
  if (std::ranges::any_of(own.plan.outputs, HasSeededRandom) || std::ranges::any_of(own.plan.filters, HasSeededRandom))
    return "its random numbers have a seed";
  DetachedPlanner planner(storage, own.engine);
  const Result<TaskContext> again = planner.Plan(inputs);
  return again && again->plan.schema == own.plan.schema ? "" : "its query needs the catalog";
}

std::string PackTask(const Task& task) {
  ShippedTask slices;
  slices.reserve(task.size());
  for (const Slice& slice : task) slices.push_back({*slice.file, slice.range});
  return Pack(slices);
}

Status CheckSeesOutput(const TaskContext& own, const TaskResult& result) {
  std::vector<std::string> paths;
  paths.reserve(result.output.files.size());
  for (const AddFile& file : result.output.files) paths.push_back(ResolveFilePath(own.target.location, file.path));
  for (const RejectFile& file : result.output.rejects) paths.push_back(LedgerPath(own.target.location, file.name));
  if (result.bad_records) paths.push_back(*result.bad_records);
  for (const std::string& path : paths) {
    if (!TRY(own.env.storage.Stat(path)))
      return NotSharedFailure(Format("The driver does not see {}, which an executor wrote", path));
  }
  return {};
}

// Sets `result` even if it fails, so that its files can be deleted.
Status Receive(std::string_view bytes, const TaskContext& own, const Task& task, TaskResult& result) {
  TaskReply reply = TRY(Unpack<TaskReply>(bytes));
  result = std::move(reply.result);
  if (reply.refusal) return Failure(*reply.refusal);
  for (const size_t slice : reply.unseen) {
    const SourceFile& file = *task.at(slice).file;
    if (TRY(IsAsListed(own.env.storage, file)))
      return NotSharedFailure(Format("An executor does not see {} as the driver does", file.shown));
  }
  return CheckSeesOutput(own, result);
}

}  // namespace

bool ExecutorPool::Takes(const PlanInputs& inputs, const TaskContext& own, const Monitor& monitor) {
  const std::string_view reason = ReasonToStay(inputs, own, storage_);
  if (!reason.empty() && noticed_.insert(reason).second)
    monitor.Notice(Format("The load runs on the driver, as {}.", reason));
  return reason.empty();
}

Result<std::vector<TaskResult>> ExecutorPool::Run(const PlanInputs& inputs, const TaskContext& own,
                                                  std::span<const Task* const> tasks, const Transaction& transaction) {
  const Monitor& monitor = transaction.monitor();
  const std::string witness = JoinPath(inputs.location, std::string(kWriterPresence) + NewUuid());
  const std::unique_ptr<OutputFile> held = TRY(own.env.storage.Hold(witness));
  std::vector<std::string> packed;
  for (const Task* task : tasks) packed.push_back(PackTask(*task));
  const Result<std::vector<std::string>> replies =
      executors_->Run(Pack(ShippedLoad{inputs, storage_.Accesses(), witness}), std::move(packed),
                      [&] { return monitor.cancelled.load(); });
  if (!replies) {
    TRY(monitor.CheckCancelled());
    return Failure(replies.error());
  }
  if (replies->size() != tasks.size())
    return Fail("EXECUTOR_PROTOCOL_ERROR", "{} tasks got {} replies.", tasks.size(), replies->size());

  std::vector<TaskResult> results(tasks.size());
  std::vector<Status> received(tasks.size());
  ParallelFor(tasks.size(), [&](size_t i) { received[i] = Receive((*replies)[i], own, *tasks[i], results[i]); });
  const auto failed = std::ranges::find(received, false, &Status::has_value);
  if (failed == received.end()) return results;
  Transaction::Files abandoned(transaction);
  for (const TaskResult& result : results) result.HandTo(abandoned, inputs.location);
  return Failure(failed->error());
}

std::map<std::string, ViewDefinition> ViewsNamedIn(const LoadShape& shape, const Resolver& resolver) {
  std::map<std::string, ViewDefinition> named;
  std::vector<std::string_view> queries;
  if (shape.query) queries.push_back(shape.source.text());
  for (size_t i = 0; i < queries.size(); ++i) {
    const std::string text = ToLower(queries[i]);
    for (const auto& [name, view] : resolver.temporary_views()) {
      if (text.contains(name) && named.emplace(name, view).second) queries.emplace_back(view.sql);
    }
  }
  return named;
}

}  // namespace lakeload
