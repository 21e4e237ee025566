#pragma once

#include <span>
#include <vector>

#include "plan/bind/frame.h"

namespace lakeload {

/// Turns expressions over a select's input rows into expressions over its groups.
class Grouper {
 public:
  /// Binds GROUP BY, whose keys may name `items` or give their positions.
  static Result<Grouper> For(const Frame& frame, const SelectBlock& select, const Scope& scope,
                             std::span<const SelectedExpr> items);

  /// Fails for an input column that is neither in a key nor in an aggregate.
  Status Rewrite(TypedExpr& expr, SourceSpan span);
  /// After all calls of Rewrite.
  PlanPtr Plan(PlanPtr input);

 private:
  struct Computed {
    NamedExpr column;
    uint64_t signature = 0;
  };

  Grouper(const Frame& frame, std::span<const BoundColumn> input) : frame_(frame), input_(input) {}

  Result<size_t> AddKey(TypedExpr key, SourceSpan span);
  Result<std::vector<std::vector<size_t>>> SetsOf(const Grouping& grouping, const Scope& scope,
                                                  std::span<const SelectedExpr> items);
  bool ReplaceKey(TypedExpr& expr) const;

  const Frame& frame_;
  std::span<const BoundColumn> input_;
  std::vector<Computed> keys_;
  std::vector<std::vector<size_t>> sets_;
  std::vector<Computed> aggregates_;
};

/// The item that an integer literal in GROUP BY or ORDER BY stands for. Null for other expressions.
Result<const SelectedExpr*> ItemAtPosition(const Frame& frame, const Expr& expr, std::span<const SelectedExpr> items,
                                           ErrorClass error_class);

}  // namespace lakeload
