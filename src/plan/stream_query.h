#pragma once

#include "plan/binder.h"

namespace lakeload {

struct LoadPlan;
struct SourceSchema;

/// A query's STREAM relation, with what gives its names a meaning, as it may lie in a view.
struct StreamRelation {
  Resolver resolver;
  SqlSource source;
  Relation relation;

  [[nodiscard]] PlanContext In(const PlanContext& around) const {
    return {around.env, resolver, around.monitor, around.session, around.run, around.shared};
  }
};

/// Fails for a query without one.
Result<StreamRelation> FindStreamRelation(const PlanContext& context, const SqlSource& source, const Query& query);

/// With `rows` as what its STREAM relation gives.
Result<BoundQuery> BindOverStream(const PlanContext& context, const SqlSource& source, const Query& query,
                                  BoundQuery rows);

/// Sets what is schema drift in a plan's read. That follows from the stream's schema, whatever its query selects.
Status SettleStreamRead(const PlanContext& context, const SourceSchema& source, LoadPlan& plan);

/// Fails unless the rows of `stream`, which the plan must scan once, can go through it batch by batch.
Status CheckIncremental(const PlanNode& plan, const RowSource& stream);

}  // namespace lakeload
