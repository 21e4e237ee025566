#pragma once

#include <memory>
#include <string>

#include "plan/binder.h"
#include "storage/file_events.h"

namespace lakeload {

/// The events of the external location that holds the canonical `root`, from now on. All its streams, in any process,
/// take turns at its queue, and pass on what they receive through a log in the warehouse. With `drains`, Take empties
/// the queue. The context must outlive the result.
Result<std::unique_ptr<FileEvents>> SharedFileEvents(const PlanContext& context, const std::string& root, bool drains);

}  // namespace lakeload
