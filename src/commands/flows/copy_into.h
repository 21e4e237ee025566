#pragma once

#include "commands/context.h"
#include "lakeload/session.h"

namespace lakeload {

Result<CommandResult> RunCopyInto(const CommandContext& context, const CopyIntoStatement& statement);

/// `lakeload load`.
Result<CommandResult> RunFolderLoad(const CommandContext& context, const FolderLoad& load);

/// Until it is cancelled. `report` gets the counts of each batch.
Status WatchFolder(const CommandContext& context, const FolderLoad& load,
                   const std::function<Status(CommandResult)>& report);

}  // namespace lakeload
