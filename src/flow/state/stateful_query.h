#pragma once

#include "flow/state/sink_state.h"

namespace lakeload {

/// If the batch holds the first part of a StatefulQuery, runs the rest over its rows and the stored state. The batch
/// then holds the query's result, written for `target`.
Status RunStatefulQuery(SinkState& state, const BatchTarget& target, BatchOutput& batch);

}  // namespace lakeload
