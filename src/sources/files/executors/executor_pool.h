#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cloud/cloud_storage.h"
#include "lakeload/executors.h"
#include "sources/files/executors/shipment.h"

namespace lakeload {

/// The coordinator's side of a session's executors.
class ExecutorPool {
 public:
  /// The storage is the session's, and has the keys of its running statement.
  ExecutorPool(std::shared_ptr<Executors> executors, CloudStorage& storage)
      : executors_(std::move(executors)), storage_(storage) {}

  [[nodiscard]] const std::shared_ptr<Executors>& executors() const { return executors_; }

  /// Whether executors would write what the coordinator's own plan does. Each reason why not gives one notice.
  bool Takes(const PlanInputs& inputs, const TaskContext& own, const Monitor& monitor);

  /// One result for each task, however often it ran. The coordinator has seen each file that they name.
  Result<std::vector<TaskResult>> Run(const PlanInputs& inputs, const TaskContext& own,
                                      std::span<const Task* const> tasks, const Transaction& transaction);

 private:
  std::shared_ptr<Executors> executors_;
  CloudStorage& storage_;
  std::set<std::string_view> noticed_;
};

/// The temporary views that a stream's query may read. Others stay behind, as they may hold secrets.
std::map<std::string, ViewDefinition> ViewsNamedIn(const LoadShape& shape, const Resolver& resolver);

}  // namespace lakeload
