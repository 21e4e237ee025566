#pragma once

#include <memory>

#include "ingest/stream.h"
#include "plan/stream_query.h"

namespace lakeload {

/// For `STREAM read_database(...)`.
Result<std::unique_ptr<StreamSource>> OpenDatabaseStream(const StreamContext& context, const StreamRelation& found,
                                                         const Expr& call);

}  // namespace lakeload
