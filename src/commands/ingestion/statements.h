#pragma once

#include "commands/context.h"

namespace lakeload {

/// Checks the pipeline against its source and the catalog, and with `stores` creates or redefines it.
Status DefineIngestionPipeline(const CommandContext& context, const CreateIngestionStatement& statement, bool stores);

Result<CommandResult> DescribeIngestionPipelines(Catalog& catalog, std::span<const CatalogObject> objects);

}  // namespace lakeload
