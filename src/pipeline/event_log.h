#pragma once

#include <optional>
#include <vector>

#include "commands/context.h"
#include "flow/flow.h"
#include "pipeline/graph.h"

namespace lakeload {

/// What a pipeline's updates have done, as rows of a table that `event_log()` reads.
class EventLog {
 public:
  /// Both must outlive it.
  EventLog(const CommandContext& context, const PipelineGraph& graph) : context_(context), graph_(graph) {}

  void StartUpdate(bool is_full);
  /// `state` is COMPLETED, FAILED or CANCELED.
  void EndUpdate(std::string_view state, const std::string& message, const Status& outcome);
  /// `status` is COMPLETED, FAILED or SKIPPED.
  void AddFlow(const Dataset& dataset, const std::string& flow, std::string_view status, const std::string& message,
               const FlowCounts& counts = {}, const Status& outcome = {});

  /// Appends what was added since the last call. A failure is only a notice, as the tables are up to date all the same.
  void Flush();
  /// Forgets it instead.
  void Discard() { rows_.clear(); }

 private:
  void Add(std::string_view type, const std::string& message, const std::string& details, const Status& outcome,
           const Value& dataset = {}, const Value& flow = {});
  Status Append() const;

  const CommandContext& context_;
  const PipelineGraph& graph_;
  std::string update_id_;
  int64_t sequence_ = 0;
  std::vector<Row> rows_;
};

}  // namespace lakeload
