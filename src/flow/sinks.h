#pragma once

#include "flow/state/sink_state.h"

namespace lakeload {

struct SinkOutput {
  Changes changes;
  /// Those that the batch inserts or updates.
  int64_t written_rows = 0;
  int64_t deleted_rows = 0;
  /// What the sink has written itself.
  std::optional<NewFiles> files;
};

/// Turns a batch into changes of the table: it appends the rows, upserts them, applies them as changes, or replaces
/// all.
Status ApplySink(SinkState& state, BatchOutput& batch, SinkOutput& output);

}  // namespace lakeload
