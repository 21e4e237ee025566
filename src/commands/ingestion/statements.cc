#include "commands/commands.h"

namespace lakeload {

Result<CommandResult> Run(const CommandContext& /*context*/, const CreateIngestionStatement& /*statement*/) {
  return Fail("UNSUPPORTED_FEATURE", "Ingestion pipelines are not available.");
}

Result<CommandResult> Run(const CommandContext& /*context*/, const RefreshIngestionStatement& /*statement*/) {
  return Fail("UNSUPPORTED_FEATURE", "Ingestion pipelines are not available.");
}

}  // namespace lakeload
