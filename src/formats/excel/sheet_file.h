#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "formats/byte_stream.h"
#include "formats/excel/workbook.h"
#include "formats/options.h"
#include "storage/file_view.h"

namespace lakeload {

/// No cell's line break is taken for it, so a line's number is its row's.
inline constexpr char kSheetRowEnd = '\x1E';

/// What only a pass over all of a sheet shows. What it says of its own size is often wrong.
struct SheetOutline {
  /// Narrowed to the columns in use.
  CellRange range;
  /// By a column's number, whether it has a value.
  std::vector<bool> has_values;
  /// And whether it has a number with a fraction or an exponent.
  std::vector<bool> has_reals;
  /// The commonest number of values in a row.
  size_t usual_width = 0;
  /// In the order of their first cells.
  std::vector<CellRange> merged;
};

/// A workbook's file that stands for one of its sheets.
class SheetFile final : public FileView {
 public:
  /// The file and the workbook, which holds the sheet, must outlive their use.
  SheetFile(InputFile& file, const Workbook& book, const Sheet& sheet, const CellRange& range)
      : FileView(file), book_(book), sheet_(sheet), range_(range) {}

  [[nodiscard]] const Sheet& sheet() const { return sheet_; }
  [[nodiscard]] const CellRange& range() const { return range_; }

  /// Comes before OpenCsv. Only the first call reads the sheet.
  Status FindOutline();
  /// The values as CSV, in which only text is quoted. The options must outlive the stream.
  std::unique_ptr<ByteStream> OpenCsv(const ReadOptions& options);

 private:
  const Workbook& book_;
  const Sheet& sheet_;
  CellRange range_;
  std::optional<SheetOutline> outline_;
};

}  // namespace lakeload
