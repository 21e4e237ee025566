#pragma once

#include "arguments.h"

namespace lakeload {

/// `lakeload pipeline run`. Gives the exit status. For a pipeline with Python in it, the process becomes Python.
int RunPipelineCommand(const Arguments& arguments, PipelineOptions options);

}  // namespace lakeload
