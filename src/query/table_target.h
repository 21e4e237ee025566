#pragma once

#include <string>

#include "plan/binder.h"
#include "query/engine.h"
#include "table/constraints.h"

namespace lakeload {

/// For a table with this metadata, with its CHECK constraints enforced. Expectations hold only for the new rows of a
/// flow. The engine must outlive the result.
Result<TableTarget> MakeTarget(const PlanContext& context, Engine& engine, const std::string& location,
                               const Metadata& metadata, bool with_expectations = false);

}  // namespace lakeload
