#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "types/arrays.h"
#include "types/text/text_rules.h"

namespace lakeload {

/// How many readable bytes must follow each cell.
inline constexpr size_t kCellPadding = 64;

/// One column of a block of text. A cell whose data() is null is NULL.
using Cells = std::span<const std::string_view>;

struct CellMisfit {
  uint32_t row = 0;
  Misfit misfit = Misfit::kMalformed;
};

enum class Points : uint8_t {
  kNone,
  /// Each could as well mark thousands, as in `1.234`.
  kInDoubt,
  /// At least one cannot.
  kDecimal,
};

/// What the points in a column of numbers show. The first cell with one nearly always tells.
Points PointsIn(Cells cells);

/// Converts cells to a primitive type, each as ParseText does. One that does not fit is NULL and is added to `misfits`.
Result<std::shared_ptr<arrow::ArrayData>> ConvertCells(Cells cells, const DataType& type, const TextRules& rules,
                                                       std::vector<CellMisfit>& misfits);

}  // namespace lakeload
