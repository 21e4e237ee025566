#include "flow/positioned_source.h"

#include <nlohmann/json.hpp>

#include "plan/stream_query.h"

namespace lakeload {

using Json = nlohmann::json;

Status PositionedSource::Discover(const Snapshot& table) {
  may_have_more_ = true;
  return Survey(table);
}

Status PositionedSource::CheckQuery(const std::shared_ptr<RowSource>& no_rows) const {
  const PlanContext planning = context_.BatchPlanning();
  planning.shared->may_keep_state = true;
  TRY(BindOverStream(planning, context_.flow.source, *context_.flow.query, ScanOf(planning, no_rows)));
  return {};
}

Result<bool> PositionedSource::OpenBatch(const Snapshot& /*table*/, BatchScope scope) {
  scope_ = scope;
  return scope == BatchScope::kStartingPoint ? NeedsStartingPoint() && !context_.flow.starts_over : may_have_more_;
}

Result<std::optional<BatchOutput>> PositionedSource::WriteBatch(const BatchTarget& target) {
  std::pair wanted(target.state, target.metadata);
  if (!output_ || wanted != written_for_) output_ = TRY(Write(target));
  written_for_ = std::move(wanted);
  return output_;
}

Result<std::optional<BatchOutput>> PositionedSource::Write(const BatchTarget& target) {
  const Flow& flow = context_.flow;
  const Json before = Json::parse(target.state).value("position", Json::object());
  const std::optional<PositionedRows> next = TRY(RowsAfter(before.dump(), scope_));
  if (!next) return flow.starts_over ? std::optional(BatchOutput{target.metadata}) : std::nullopt;

  const PlanContext planning = context_.BatchPlanning();
  planning.shared->may_keep_state = true;
  const BoundQuery query = TRY(BindOverStream(planning, flow.source, *flow.query, ScanOf(planning, next->rows)));
  WritePlan plan{.rejects_misfits = true, .reject_path = next->progress.source};
  if (!keys().empty()) plan.known_rejects = TRY(RejectedRecords(target.ledger, next->progress.source));
  BatchOutput output =
      TRY(batch_.emplace().Write({planning, context_.engine, flow},
                                 planning.shared->stateful ? target.ForStaging() : target, query, std::move(plan)));
  output.stateful = planning.shared->stateful;
  output.may_repeat_rows = !keys().empty();
  const Json after = Json::parse(next->position);
  output.state = Json{{"position", after}}.dump();
  output.advances = after != before;
  output.progress = next->progress;
  if (next->rows_read) output.progress.input_rows = *next->rows_read;
  return output;
}

Status PositionedSource::CloseBatch(const Snapshot& /*table*/, const BatchResult& result) {
  NoticeRejects(context_.planning.monitor, result.progress.rejected_rows, {result.progress.source});
  if (!result.is_committed && scope_ != BatchScope::kStartingPoint) may_have_more_ = false;
  output_.reset();
  batch_.reset();
  return {};
}

}  // namespace lakeload
