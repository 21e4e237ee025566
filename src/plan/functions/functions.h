#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/typed_expr.h"
#include "types/time_zone.h"

namespace lakeload {

struct PlanContext;

/// What functions may know of the statement.
struct SessionFacts {
  TimeZone zone;
  int64_t now_micros = 0;
  std::string catalog;
  std::string schema;
};

/// A call whose arguments are typed. Operators and special forms are calls too, under the names in sql/expr.h.
struct Call {
  /// In lower case.
  std::string name;
  const SessionFacts& session;
  /// An argument that is a lambda has the kind kLambda and no body yet: see `bind_lambda`. A native of constants has
  /// been folded to a constant. `count(*)` has no argument, and any other star has been expanded.
  TypedExprs args;
  /// For each argument: the name before `=>`, else the name of the column or field that it is, else empty.
  std::vector<std::string> arg_names;
  /// Types the lambda `args[index]`, whose `parameters.size()` says how many the user wrote. Its type is its body's.
  std::function<Result<TypedExpr>(size_t index, std::vector<DataType> parameter_types)> bind_lambda;
  bool distinct = false;
  bool ignore_nulls = false;
  bool has_over = false;
  /// WITHIN GROUP (ORDER BY ...).
  struct OrderKey {
    TypedExpr expr;
    bool descending = false;
    bool nulls_first = true;
  };
  std::vector<OrderKey> within_group;
  /// Set for a call that the user wrote.
  const PlanContext* context = nullptr;
};

enum class FunctionKind : uint8_t {
  kScalar,
  /// Gives an expression over one or more AggregateCalls, which carry DISTINCT themselves. The binder adds FILTER and
  /// OVER to each of them.
  kAggregate,
  /// Likewise, but only with OVER.
  kWindow,
  /// Gives an ARRAY of STRUCTs: a row for each element, with a column for each field. For a name that ends in
  /// `_outer`, the binder keeps a row of NULLs where there is no element.
  kGenerator,
};

/// Without the operators.
std::vector<std::string> FunctionNames();

/// Fails for an unknown function, with a suggestion.
Result<FunctionKind> KindOfFunction(std::string_view name);

/// Checks the arguments, coerces them, and gives the typed call. The errors carry no position.
Result<TypedExpr> BindFunction(Call call);

/// For a `clause` that sorts, groups or matches values.
Status CheckComparable(const DataType& type, std::string_view error_class, std::string_view clause);

/// What DuckDB must sort by to give Spark's order of `expr`. They differ on the NULLs within nested values.
TypedExpr SortableBy(TypedExpr expr);

/// For the planner's own operators: `BindOperator("=", {left, right}, session)`.
Result<TypedExpr> BindOperator(std::string name, TypedExprs args, const SessionFacts& session);

}  // namespace lakeload
