#pragma once

#include <memory>

#include "ingest/stream.h"
#include "plan/stream_query.h"

namespace lakeload {

/// In a commit that changes rows: how many of its first `add` actions hold only rows that are new.
inline constexpr auto kAppendedFilesMetric = "numAppendedFiles";

/// `STREAM(table)`: the rows that a table has, and then those that each later version appends.
Result<std::unique_ptr<StreamSource>> OpenTableStream(const StreamContext& context, const StreamRelation& found);

}  // namespace lakeload
