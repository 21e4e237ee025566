#pragma once

#include <map>
#include <string>
#include <vector>

#include "sources/files/planning/load_plan.h"

// What a load selects from its files, before the table has a say.

namespace lakeload {

struct SelectedColumn {
  std::string name;
  TypedExpr value;
  SourceSpan span;
  bool from_star = false;
  /// A column as the file has it, so that the table may choose its type.
  bool is_untouched = false;
  bool is_cast = false;
  GivenColumn origin = GivenColumn::kFromRow;
};

struct LoadSelect {
  std::vector<SelectedColumn> columns;
  /// What their values may use.
  std::map<ColumnId, ReadColumn> candidates;
};

/// Binds the select list or the stream's query, and puts into `plan` what that settles: its filters, the fields that
/// are unwanted, and a query that does not work row by row.
Result<LoadSelect> BindLoadSelect(const PlanContext& context, const LoadShape& shape, const SourceSchema& source,
                                  LoadPlan& plan);

/// The table's columns that are filled by position, if any are.
std::vector<std::string> PositionalTargets(const LoadShape& shape, const Schema& table);

}  // namespace lakeload
