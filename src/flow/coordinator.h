#pragma once

#include "flow/flow.h"

namespace lakeload {

/// Commits one batch: its rows, its rejects and the flow's position together. After an error other than
/// kCommitOutcomeUnknown, the table is unchanged.
Result<BatchResult> RunBatch(const FlowContext& context, const Snapshot& table, const BatchWriter& write);
/// Checks that the flow may write to this version.
Result<BatchTarget> OpenBatchTarget(const Flow& flow, const Transaction& transaction, const Snapshot& table);

using SourceOpener = std::function<Result<std::unique_ptr<FlowSource>>(const FlowContext&)>;
/// Runs batches as the flow's trigger says. Without `open`, the source is the STREAM relation of the flow's query. A
/// stream that is cancelled fails with CANCELLED.
Status RunStream(const PlanContext& context, Engine& engine, const Snapshot& table, Flow flow,
                 const SourceOpener& open = {});

/// How many batches a stream has committed to the table.
Result<int64_t> CountBatches(const Snapshot& table, const std::string& stream_id);

}  // namespace lakeload
