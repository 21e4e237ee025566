#pragma once

#include <memory>

#include "flow/flow.h"
#include "plan/inputs.h"

namespace lakeload {

/// `STREAM(table)`: the rows that a table has, and then those that each later version appends.
Result<std::unique_ptr<FlowSource>> OpenTableStream(const FlowContext& context, const Input& input);

}  // namespace lakeload
