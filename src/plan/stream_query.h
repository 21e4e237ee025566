#pragma once

#include "plan/binder.h"

namespace lakeload {

/// A stream's query with steps that depend on earlier batches. It runs in two parts: the source writes the rows that
/// go into the first such step, and the rest runs over those and the stored state.
struct StatefulQuery {
  BoundQuery whole;
  /// In `whole`, from the bottom up: a Keep that drops duplicates, an Aggregate, or both.
  std::vector<PlanPtr> steps;
  /// What the first takes from its input, in the order in which the source writes them as `c0`, `c1` and so on.
  std::vector<BoundColumn> staged;
  /// Its column is among those.
  std::optional<Watermark> watermark;
  /// The greatest id in the plan.
  ColumnId last_column = 0;
};

/// Binds a stream's query with the scan `rows` as its STREAM relation. Of one that needs state it gives the first part,
/// and leaves the rest in the context. Fails if the rows cannot go through the query batch by batch.
Result<BoundQuery> BindOverStream(const PlanContext& context, const SqlSource& source, const Query& query,
                                  BoundQuery rows);

/// Whether the plan scans the source once, and gives for all its rows what it gives for some of them and for the
/// others.
bool IsLinearIn(const PlanPtr& plan, const RowSource& source);

}  // namespace lakeload
