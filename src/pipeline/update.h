#pragma once

#include "commands/session/state.h"
#include "lakeload/pipeline.h"
#include "pipeline/graph.h"

namespace lakeload {

/// Analyses the pipeline, and then updates its tables once or, if the options say so, again and again. `context` is
/// that of a statement of the session, which lasts throughout.
Status UpdatePipeline(SessionState& session, const CommandContext& context, PipelineGraph& graph,
                      const PipelineOptions& options);

}  // namespace lakeload
