#pragma once

#include <set>
#include <string>

#include "commands/context.h"

namespace lakeload {

using SeenInputs = std::set<std::string>;

/// Whether the inputs of a streaming table or materialized view have something that `seen` lacks. Updates `seen`.
Result<bool> HasUpdates(const CommandContext& context, const QualifiedName& name, SeenInputs& seen);

}  // namespace lakeload
