#pragma once

#include "plan/binder.h"

namespace lakeload {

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

/// Fails unless the rows of `stream`, which the plan must scan once, can go through it batch by batch.
Status CheckIncremental(const PlanNode& plan, const RowSource& stream);

}  // namespace lakeload
