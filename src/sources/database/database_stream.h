#pragma once

#include <memory>

#include "flow/flow.h"
#include "plan/inputs.h"

namespace lakeload {

/// For `STREAM read_database(...)`.
Result<std::unique_ptr<FlowSource>> OpenDatabaseStream(const FlowContext& context, const Input& input);

}  // namespace lakeload
