#pragma once

#include <memory>

#include "ingest/stream.h"
#include "plan/stream_query.h"

namespace lakeload {

/// `STREAM read_kafka(...)`. Its position is the next offset of each partition.
Result<std::unique_ptr<StreamSource>> OpenKafkaStream(const StreamContext& context, const StreamRelation& found,
                                                      const Expr& call);

}  // namespace lakeload
