#pragma once

#include "plan/plan_builder.h"

namespace lakeload {

/// Splits an aggregate, so that rows can be added to its result without reading the earlier ones. Its state has the
/// group's keys first. Then come sums, counts and extremes or, where those do not do, the rows themselves.
class PartialAggregate {
 public:
  /// The arguments must outlive it.
  PartialAggregate(const PlanContext& context, const PlanNode::Aggregate& aggregate);

  /// Whether the state has one row for each group.
  [[nodiscard]] bool is_compact() const { return !keeps_rows_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }
  /// Differs between two aggregates unless the state of one fits the other.
  [[nodiscard]] std::string Shape() const;

  /// The state after `rows`, which are the aggregate's input, have been added to `state`.
  [[nodiscard]] BoundQuery Add(const BoundQuery& state, const PlanPtr& rows) const;
  /// What the aggregate gives, under its column ids.
  [[nodiscard]] PlanPtr Finish(const BoundQuery& state) const;

 private:
  struct Part {
    TypedExpr of_rows;
    // The aggregate that joins such results.
    std::string_view merge;
  };

  [[nodiscard]] BoundQuery Grouped(const PlanPtr& rows, const TypedExprs& keys, const TypedExprs& values) const;

  const PlanContext& context_;
  const PlanNode::Aggregate& aggregate_;
  bool keeps_rows_ = false;
  // The keys and, if rows are kept, the other columns that the aggregates use.
  TypedExprs columns_;
  std::vector<Part> parts_;
  Schema schema_;
};

}  // namespace lakeload
