#pragma once

#include "flow/state/sink_state.h"

namespace lakeload {

/// One refresh of a materialized view. It does nothing if the inputs are as they were, and an aggregate over a table
/// that has only gained rows reads only those.
class ViewBatch {
 public:
  struct Basis {
    /// Texts that differ whenever the view's definition does, and whenever its inputs other than tables do.
    std::string definition;
    std::string other_inputs;
    /// False if no text can tell that, or the view is to be computed anew.
    bool is_known = true;
  };

  /// `query` was bound in the context's planning.
  Result<std::optional<BatchOutput>> Write(const FlowContext& context, const BatchTarget& target, BoundQuery query,
                                           const Basis& basis);

 private:
  BatchOutput kept_;
  std::optional<SinkState> state_;
};

}  // namespace lakeload
