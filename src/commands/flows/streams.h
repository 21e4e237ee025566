#pragma once

#include "commands/context.h"
#include "lakeload/stream.h"

namespace lakeload {

/// `context.source` is the job's query.
Status RunStreamJob(const CommandContext& context, const StreamJob& job);

}  // namespace lakeload
