#pragma once

#include <span>

#include "catalog/attributes.h"
#include "commands/context.h"

namespace lakeload {

Attributes ToAttributes(std::span<const SqlOption> options);

/// SET and UNSET of tags, and of the properties that the catalog keeps.
Status ApplyAttributeChange(const CommandContext& context, const GovernanceStatement& statement,
                            const GovernanceStatement::ChangeAttributes& change);

}  // namespace lakeload
