#pragma once

#include "catalog/authority.h"
#include "sources/files/executors/shipment.h"

namespace lakeload {

/// Plans a load again as an executor must, without a warehouse. What needs the catalog fails.
class DetachedPlanner {
 public:
  /// They must outlive it, as it must outlive its plans.
  DetachedPlanner(CloudStorage& storage, Engine& engine) : storage_(storage), engine_(engine) {}

  /// Once.
  Result<TaskContext> Plan(const PlanInputs& inputs);

 private:
  CloudStorage& storage_;
  Engine& engine_;
  Monitor silent_;
  std::optional<Catalog> catalog_;
  std::optional<Authority> authority_;
  std::optional<Resolver> resolver_;
  std::optional<PlanContext> context_;
};

}  // namespace lakeload
