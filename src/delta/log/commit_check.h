#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

// Each line of a commit is valid by itself, so one that has lost its last lines would pass for a smaller change.

namespace lakeload {

/// `lines` start with the `commitInfo`.
std::string WithCommitChecksum(std::string_view lines);

/// Fails if Lakeload wrote the commit, and it is no longer as it was written. `path` is for messages.
Status CheckCommit(std::string_view lines, std::string_view path);

}  // namespace lakeload
