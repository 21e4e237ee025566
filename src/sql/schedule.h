#pragma once

#include <cstdint>
#include <optional>

#include "base/error.h"
#include "sql/ast.h"

namespace lakeload {

/// When a table that was last refreshed at this time is due again. Nothing for TRIGGER ON UPDATE, and for a cron
/// expression whose times have all passed. Fails for a malformed cron expression or time zone.
Result<std::optional<int64_t>> NextDue(const Schedule& schedule, int64_t after_micros);

}  // namespace lakeload
