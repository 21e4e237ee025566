#pragma once

#include <string>

#include "base/error.h"
#include "plan/plan.h"

namespace lakeload {

/// For EXPLAIN: a line for each step, with its inputs indented below it.
Result<std::string> PlanText(const PlanNode& plan);

}  // namespace lakeload
