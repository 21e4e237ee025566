#pragma once

#include <memory>
#include <vector>

#include "types/text/inference.h"
#include "types/text/text_column.h"

namespace lakeload {

/// One column of a sheet, whose cells say themselves whether they are text. Only those are subject to number styles.
class SheetCells {
 public:
  /// `is_text` is asked for each row that has a value.
  template <typename IsText>
  void Split(Cells cells, IsText is_text) {
    texts_.assign(cells.size(), {});
    others_.assign(cells.begin(), cells.end());
    has_text_ = false;
    for (size_t row = 0; row < cells.size(); ++row) {
      if (cells[row].data() == nullptr || !is_text(row)) continue;
      std::swap(texts_[row], others_[row]);
      has_text_ = true;
    }
  }

  /// NULL in place of the other cells.
  [[nodiscard]] Cells texts() const { return texts_; }

  /// A text cell shows STRING, unless a pattern in the rules says that it is a date.
  void Show(const TextRules& rules, TextEvidence& evidence) const;
  /// As ConvertCells, for a type other than STRING.
  Result<std::shared_ptr<arrow::ArrayData>> Convert(const DataType& type, const TextRules& rules,
                                                    std::vector<CellMisfit>& misfits) const;

 private:
  std::vector<std::string_view> texts_;
  std::vector<std::string_view> others_;
  bool has_text_ = false;
};

}  // namespace lakeload
