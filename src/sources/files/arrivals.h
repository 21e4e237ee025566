#pragma once

#include <string>
#include <vector>

#include "formats/options.h"
#include "plan/source_kind.h"

namespace lakeload {

/// A mark for each finished file that a read of the path would take, with its size and time. The path need not exist.
/// Only files that `known` lacks are opened. `excluded` are further folders to pass over.
Result<SourceMarks> MarkFinishedFiles(const PlanContext& context, const std::string& path, const ReadOptions& options,
                                      const SourceMarks& known, std::vector<std::string> excluded = {});

}  // namespace lakeload
