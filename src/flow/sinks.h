#pragma once

#include "flow/flow.h"
#include "query/rewrite.h"

namespace lakeload {

struct SinkOutput {
  Changes changes;
  /// Those that the batch inserts or updates.
  int64_t written_rows = 0;
  int64_t deleted_rows = 0;
  /// What the sink has written itself.
  std::optional<NewFiles> files;
};

/// Turns a batch into changes of the table, as the flow says: it appends the rows, upserts them, or replaces all.
Status ApplySink(const FlowContext& context, const BatchTarget& target, const BatchOutput& batch, SinkOutput& output);

}  // namespace lakeload
