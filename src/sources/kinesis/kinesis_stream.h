#pragma once

#include <memory>

#include "plan/inputs.h"

namespace lakeload {

/// `STREAM read_kinesis(...)`. Its position is the last sequence number of each shard.
Result<std::unique_ptr<FlowSource>> OpenKinesisStream(const FlowContext& context, const Input& input);

}  // namespace lakeload
