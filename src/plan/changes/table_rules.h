#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "delta/actions.h"
#include "plan/binder.h"

// The SQL that a table's metadata holds.

namespace lakeload {

/// The column's default, else NULL, of the column's type.
Result<TypedExpr> DefaultOf(const PlanContext& context, const Field& column);

/// Fails for a default that gives no value of the column's type.
Status CheckDefault(const PlanContext& context, const Field& column);

/// The expression of a generated column over the table's columns, of the column's type.
Result<TypedExpr> BindGeneration(const PlanContext& context, const Field& column, std::span<const BoundColumn> columns);

/// Fails for an identity column that is GENERATED ALWAYS.
Status CheckTakesValues(const Field& column);

/// AssignTo. With `by_name`, a struct that has the column's field names in another order is put in the column's.
Result<TypedExpr> StoreAs(const PlanContext& context, TypedExpr value, const Field& column, bool by_name);

/// As in Spark, what a query cannot leave NULL does not constrain the table that it fills.
Schema AsNullable(Schema fields);

struct CheckConstraint {
  std::string name;
  std::string sql;
  /// A row passes only where this is true.
  TypedExpr condition;
  /// The indices of the columns that it uses.
  std::vector<size_t> columns;
};

/// An expectation is a property whose key is one of these and its name: it keeps a row that fails it, drops the row,
/// or fails the update.
inline constexpr std::array<std::string_view, 3> kExpectationPrefixes = {"lakeload.expect.", "lakeload.expectOrDrop.",
                                                                         "lakeload.expectOrFail."};

/// The constraints or expectations among a table's properties, over its columns.
Result<std::vector<CheckConstraint>> BindConstraints(const PlanContext& context, const Properties& properties,
                                                     std::string_view prefix, std::span<const BoundColumn> columns);

}  // namespace lakeload
