#pragma once

#include "plan/plan_builder.h"
#include "sql/flows.h"

namespace lakeload {

/// The changes to some keys, both new and from earlier batches, in no order.
struct ChangeEvents {
  TypedExprs keys;
  /// The values of the table's columns, the keys among them.
  TypedExprs values;
  TypedExpr sequence;
  TypedExpr is_delete;
  /// Equal for an event that comes again. Of two with one key and sequence, the greater wins.
  TypedExpr rank;
  TypedExpr is_new;
  /// It has its keys and a sequence. The others take no part.
  TypedExpr is_valid;
};

/// What is known of each event once those of its key are in order.
struct OrderedEvents {
  /// It was there before, or comes twice in the batch.
  TypedExpr is_repeat;
  /// It counts: no other of its key and sequence outranks it.
  TypedExpr wins;
  /// It is outranked, and no earlier batch has found that.
  TypedExpr loses;
  /// The last of its key, and the last of those from earlier batches.
  TypedExpr is_latest;
  TypedExpr was_latest;
};
OrderedEvents OrderEvents(PlanBuilder& plan, const ChangeEvents& events);

/// Each winner's values, where a NULL in one of the columns `slots`, or in a field of it, gives way to the last value
/// since the key was deleted.
TypedExprs FillNulls(PlanBuilder& plan, const ChangeEvents& events, const TypedExpr& wins,
                     const std::vector<size_t>& slots);

/// SCD type 2. A version of a row lasts for as long as winners agree in the tracked columns, and has the last one's
/// values.
struct Versions {
  TypedExpr starts;
  TypedExpr ends;
  /// For the event that ends a version. The end is NULL for the current one.
  TypedExpr start_at;
  TypedExpr end_at;
};
Versions FindVersions(PlanBuilder& plan, const ChangeEvents& events, const TypedExpr& wins, const TypedExprs& tracked);

}  // namespace lakeload
