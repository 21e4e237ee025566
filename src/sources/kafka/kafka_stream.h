#pragma once

#include <memory>

#include "flow/flow.h"
#include "plan/inputs.h"

namespace lakeload {

/// `STREAM read_kafka(...)`. Its position is the next offset of each partition.
Result<std::unique_ptr<FlowSource>> OpenKafkaStream(const FlowContext& context, const Input& input);

}  // namespace lakeload
