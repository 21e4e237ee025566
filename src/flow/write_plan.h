#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "types/time_zone.h"

namespace lakeload {

enum class GivenColumn : uint8_t {
  kFromRow,
  /// The same source row could give another value next time, as with current_timestamp() or uuid().
  kFromBatch,
};

/// For each column of a query.
std::vector<GivenColumn> OriginsOf(const BoundQuery& query);

/// How a task turns the batches that it reads into the table's rows.
struct WritePlan {
  /// The columns of those batches.
  std::vector<BoundColumn> inputs;
  /// The inputs that have one value for a whole file.
  std::set<ColumnId> constant_inputs;
  /// Over the inputs: only rows that meet them all, tested in this order, go on.
  TypedExprs filters;
  /// The table's, with any new columns at its end.
  Schema schema;
  /// For each of those, over the inputs. Its type can be stored in the column's.
  TypedExprs outputs;
  /// By their index, the columns that the query gives. The others get their defaults.
  std::map<size_t, GivenColumn> given;
  /// By a column's index, what converts its output as INSERT would. It is over the input of the same id. Without one,
  /// the output is stored only if nothing is lost.
  std::map<size_t, TypedExpr> conversions;
  TimeZone zone;
  /// A row with a value that its column cannot hold is a reject, and no error.
  bool rejects_misfits = false;
  /// The path of the rejects that cannot be traced to a file.
  std::string reject_path;
  /// The records of rejects that the table has already, from a source that gives rows again.
  std::set<std::string> known_rejects;
};

}  // namespace lakeload
