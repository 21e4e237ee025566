#include "formats/csv/sheet_cells.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "base/text.h"
#include "formats/coalesce.h"

namespace lakeload {
namespace {

TextRules WithPlainNumbers(TextRules rules) {
  rules.number_style = NumberStyle::kPlain;
  return rules;
}

bool HasPattern(const TextRules& rules) { return rules.date_pattern || rules.timestamp_pattern; }

}  // namespace

void SheetCells::Show(const TextRules& rules, TextEvidence& evidence) const {
  const TextRules plain = WithPlainNumbers(rules);
  for (size_t row = 0; row < others_.size(); ++row) {
    evidence.AddCell(others_[row], plain);
    if (texts_[row].empty()) continue;
    TextEvidence alone;
    if (HasPattern(rules)) alone.Add(texts_[row], rules);
    if (alone.Type().IsDatetime()) {
      evidence.Merge(alone);
    } else {
      evidence.AddString(Trim(texts_[row]));
    }
  }
}

Result<std::shared_ptr<arrow::ArrayData>> SheetCells::Convert(const DataType& type, const TextRules& rules,
                                                              std::vector<CellMisfit>& misfits) const {
  std::shared_ptr<arrow::ArrayData> others = TRY(ConvertCells(others_, type, WithPlainNumbers(rules), misfits));
  if (!has_text_) return others;
  if (rules.conversion != Conversion::kInferred || (type.IsDatetime() && HasPattern(rules))) {
    const ArrayPtr texts = arrow::MakeArray(TRY(ConvertCells(texts_, type, rules, misfits)));
    return TRY(Coalesce(type, arrow::MakeArray(others), texts))->data();
  }
  for (uint32_t row = 0; row < texts_.size(); ++row) {
    if (!Trim(texts_[row]).empty()) misfits.push_back({row, Misfit::kKeptAsText});
  }
  return others;
}

}  // namespace lakeload
