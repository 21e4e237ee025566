#pragma once

#include <functional>

#include "arguments.h"
#include "status_line.h"

namespace lakeload {

/// `lakeload run`. `attempt` runs the script and says whether it succeeded, and `watcher` looks for files. A job with
/// a trigger outlives its failed runs, and ends at Ctrl-C or SIGTERM. Gives the exit status.
int RunJob(const JobOptions& job, Session& watcher, StatusLine& status, const std::function<bool()>& attempt);

}  // namespace lakeload
