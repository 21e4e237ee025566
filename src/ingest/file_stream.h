#pragma once

#include <memory>

#include "ingest/load.h"
#include "ingest/stream.h"
#include "plan/stream_options.h"
#include "plan/stream_query.h"

namespace lakeload {

/// Auto Loader: `STREAM read_files(...)` or `cloud_files(...)`.
Result<std::unique_ptr<StreamSource>> OpenFileStream(const StreamContext& context, const StreamRelation& relation,
                                                     FileStreamCall call);

/// The same load over and over, as files arrive. It has COPY INTO's history, and the table's schema.
Result<std::unique_ptr<StreamSource>> WatchLoad(const StreamContext& context, LoadRequest load,
                                                FileStreamOptions options);

}  // namespace lakeload
