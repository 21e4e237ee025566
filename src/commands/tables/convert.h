#pragma once

#include "commands/context.h"

namespace lakeload {

/// CONVERT TO DELTA: gives a folder of Parquet files a log. No file is changed or moved.
Status ConvertToDelta(const CommandContext& context, const CreateTableStatement& statement);

}  // namespace lakeload
