#pragma once

#include <vector>

#include "formats/file_reader.h"
#include "sql/query.h"

namespace lakeload {

/// A column that the reader computes, and the name by which the select list refers to it.
struct PushedColumn {
  std::string name;
  ReadColumn column;
};

/// Rewrites a select list so that it leaves to the reader the fields of `_metadata` and, for CSV, each item that is a
/// cast of a column, or its to_date or to_timestamp with a literal pattern. Such text is then parsed only once.
Result<std::vector<PushedColumn>> PushDown(std::vector<SelectItem>& items, const SqlSource& source,
                                           const std::vector<ReadColumn>& columns, const ReadOptions& options);

}  // namespace lakeload
