#pragma once

#include <map>
#include <string>

#include "commands/context.h"
#include "plan/source_kind.h"

namespace lakeload {

/// The marks of a query's inputs at the last look, each under a key of its own. It starts empty.
using SeenInputs = std::map<std::string, SourceMarks>;

/// Whether a refresh of this streaming table or materialized view would find something that was not there at the last
/// look. Brings `seen` up to date.
Result<bool> HasUpdates(const CommandContext& context, const QualifiedName& name, SeenInputs& seen);

}  // namespace lakeload
