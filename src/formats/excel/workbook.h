#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/excel/number_format.h"
#include "storage/storage.h"

namespace lakeload {

inline constexpr int64_t kSheetColumns = 16'384;
inline constexpr int64_t kSheetRows = 1 << 20;

/// Both count from 1, and are 0 where a reference such as `B` lacks them.
struct CellPlace {
  int64_t column = 0;
  int64_t row = 0;

  static std::optional<CellPlace> Parse(std::string_view reference);
};

struct CellRange {
  CellPlace first = {1, 1};
  CellPlace last = {kSheetColumns, kSheetRows};
  /// The user has named the first row.
  bool states_first_row = false;

  /// Such as `A1:D9`, `B:D` or `B2`, which reaches to the sheet's end.
  static std::optional<CellRange> Parse(std::string_view reference);
  [[nodiscard]] bool Holds(CellPlace place) const {
    return place.row >= first.row && place.row <= last.row && place.column >= first.column &&
           place.column <= last.column;
  }
};

struct Sheet {
  std::string name;
  /// The XML file with its cells.
  std::string part;
  bool is_hidden = false;
};

/// All that reading the cells of its sheets needs.
struct Workbook {
  std::vector<Sheet> sheets;
  bool counts_from_1904 = false;
  std::vector<NumberFormat> formats;
  /// For each style that a cell can name, its place in `formats`.
  std::vector<uint32_t> styles;
  /// The shared strings, one after another.
  std::string strings;
  std::vector<uint32_t> string_ends;

  static Result<Workbook> Open(InputFile& file);
};

/// Resolves escapes such as `_x000D_`.
void AppendCellText(std::string_view escaped, std::string& out);

}  // namespace lakeload
