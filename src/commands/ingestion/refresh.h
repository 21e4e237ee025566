#pragma once

#include "commands/ingestion/definition.h"

namespace lakeload {

/// Gives a row for each table. A table that fails does not hold up the others, and is the error in the end.
Result<CommandResult> RefreshPipeline(const CommandContext& context, const CatalogObject& object,
                                      RefreshIngestionStatement statement);

}  // namespace lakeload
