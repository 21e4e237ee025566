#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/excel/package.h"
#include "formats/excel/workbook.h"

namespace lakeload {

/// Gives the cells of a sheet that hold something, in order.
class CellParser : private XmlHandler {
 public:
  /// The arguments must outlive their use.
  CellParser(InputFile& file, const Workbook& book, const Sheet& sheet) : file_(file), book_(book), sheet_(sheet) {}

  /// False at the end of the sheet.
  Result<bool> ParseMore();

 protected:
  struct Cell {
    enum class Kind : uint8_t {
      /// An error such as `#N/A` is text too.
      kText,
      kNumber,
      /// A truth value, or a date that is spelled as ISO 8601 has it.
      kLiteral,
      /// A formula whose result the workbook lacks.
      kUncomputed,
    };

    CellPlace place;
    Kind kind = Kind::kText;
    size_t style = 0;
    std::string_view text;
  };

  virtual void OnCell(const Cell& cell) = 0;
  /// These come after all cells.
  virtual void OnMergedCells(const CellRange& /*range*/) {}

  /// Makes ParseMore fail, with what is wrong with the current cell.
  void Refuse(std::string_view why);

 private:
  void OnStart(std::string_view name, Attributes attributes) override;
  void OnText(std::string_view text) override;
  void OnEnd(std::string_view name) override;

  InputFile& file_;
  const Workbook& book_;
  const Sheet& sheet_;
  std::unique_ptr<WorkbookPart> part_;
  std::optional<Error> error_;
  CellPlace place_;
  std::string type_;
  size_t style_ = 0;
  std::string value_;
  bool has_formula_ = false;
  bool in_value_ = false;
  bool in_phonetics_ = false;
};

}  // namespace lakeload
