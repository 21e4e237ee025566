#pragma once

#include <memory>

#include "flow/flow.h"
#include "plan/inputs.h"
#include "sources/files/load.h"
#include "sources/files/stream/stream_options.h"

namespace lakeload {

/// Auto Loader: `STREAM read_files(...)` or `cloud_files(...)`.
Result<std::unique_ptr<FlowSource>> OpenFileStream(const FlowContext& context, const Input& input);

/// The same load over and over, as files arrive. It has COPY INTO's history, and the table's schema.
Result<std::unique_ptr<FlowSource>> WatchLoad(const FlowContext& context, LoadRequest load, FileStreamOptions options);

}  // namespace lakeload
