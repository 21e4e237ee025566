#pragma once

#include <string>

#include "plan/binder.h"
#include "query/engine.h"
#include "table/constraints.h"

namespace lakeload {

/// For a table with this metadata, with its CHECK constraints and expectations enforced. The engine must outlive it.
Result<TableTarget> MakeTarget(const PlanContext& context, Engine& engine, const std::string& location,
                               const Metadata& metadata);

}  // namespace lakeload
