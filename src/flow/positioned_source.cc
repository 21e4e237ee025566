#include "flow/positioned_source.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include "plan/expr_walk.h"
#include "plan/plan_builder.h"
#include "plan/stream_query.h"

namespace lakeload {

namespace {

using Json = nlohmann::json;

// Whether the changes are put in order by the last two columns of a change data feed, which tell the commit.
bool IsSequencedByCommit(const BoundQuery& changes, const BoundQuery& feed) {
  const auto sequence = std::ranges::find(changes.columns, kSequenceColumn, &BoundColumn::name);
  std::set<ColumnId> parts;
  if (sequence != changes.columns.end()) CollectColumns(OriginOf(*changes.plan, sequence->Ref()), parts);
  return std::ranges::any_of(parts, [&](ColumnId part) {
    return std::ranges::contains(std::span(feed.columns).last(2), OriginOf(*changes.plan, ColumnRef(part, {})).column,
                                 &BoundColumn::id);
  });
}

}  // namespace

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
  // A retraction names the files of one version of the table.
  if (!output_ || wanted != written_for_ || output_->retraction) output_ = TRY(Write(target));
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
  const FlowContext batch{planning, context_.engine, flow};
  const BoundQuery scan = next->revision ? BoundQuery() : ScanOf(planning, next->rows);
  RevisedRows rows = next->revision ? TRY(PlanRevision(batch, target, *next->revision))
                                    : RevisedRows{TRY(BindOverStream(planning, flow.source, *flow.query, scan))};
  const bool may_repeat_rows = !keys().empty() || next->revision;
  WritePlan plan{.rejects_misfits = true, .reject_path = next->progress.source};
  if (may_repeat_rows) plan.known_rejects = TRY(RejectedRecords(target.ledger, next->progress.source));
  BatchOutput output = TRY(batch_.emplace().Write(batch, planning.shared->stateful ? target.ForStaging() : target,
                                                  rows.query, std::move(plan)));
  output.stateful = planning.shared->stateful;
  output.may_repeat_rows = may_repeat_rows;
  output.retraction = std::move(rows.retraction);
  output.forgets = rows.forgets;
  output.deletes_first = next->is_change_feed && IsSequencedByCommit(rows.query, scan);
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
