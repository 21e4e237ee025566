#pragma once

#include "commands/context.h"

namespace lakeload {

/// Makes what `WITH (...)` gives, if anything, hold at a canonical location or glob until the statement ends.
Status UseStorageAccess(const CommandContext& context, const std::optional<StorageAccess>& access,
                        const std::string& location, Use use);

/// Of one cloud, whichever it is.
Result<CloudAccess> KeysOf(std::span<const SqlOption> options);

}  // namespace lakeload
