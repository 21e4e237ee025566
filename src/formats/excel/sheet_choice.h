#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/excel/workbook.h"
#include "formats/options.h"

namespace lakeload {

struct SheetChoice {
  /// They point into the workbook.
  std::vector<const Sheet*> sheets;
  CellRange range;
  /// As in ReadSummary. Empty unless other sheets with values are left out unasked.
  std::string note;
};

/// What dataAddress names. Without a sheet there: the one that spells the most `known_names`, else the first that holds
/// a table, else the first with a value.
Result<SheetChoice> ChooseSheets(InputFile& file, const Workbook& book, const ExcelOptions& options,
                                 std::span<const std::string> known_names);

}  // namespace lakeload
