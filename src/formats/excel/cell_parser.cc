#include "formats/excel/cell_parser.h"

#include <charconv>

#include "formats/text_window.h"

namespace lakeload {
namespace {

size_t ToIndex(std::string_view text) {
  size_t index = text.empty() ? 0 : SIZE_MAX;
  std::from_chars(text.begin(), text.end(), index);
  return index;
}

}  // namespace

Result<bool> CellParser::ParseMore() {
  if (!part_) part_ = TRY(WorkbookPart::Open(file_, sheet_.part, *this));
  if (!part_) return DamagedWorkbookFailure(file_, "it lacks the sheet's cells");
  const bool has_more = TRY(part_->ParseMore());
  if (error_) return Failure(*error_);
  return has_more;
}

void CellParser::Refuse(std::string_view why) {
  if (error_) return;
  error_ =
      DamagedWorkbookFailure(file_, Format("the cell in row {}, column {} {}", place_.row, place_.column, why)).error();
}

void CellParser::OnStart(std::string_view name, Attributes attributes) {
  name = LocalName(name);
  in_phonetics_ |= name == "rPh";
  in_value_ = (name == "v" || name == "t") && !in_phonetics_;
  has_formula_ |= name == "f";
  if (name == "mergeCell") {
    const std::string_view reference = AttributeOf(attributes, "ref");
    const std::optional<CellRange> range = CellRange::Parse(reference);
    if (range && reference.contains(':')) OnMergedCells(*range);
  }
  if (name != "row" && name != "c") return;
  const CellPlace next = name == "row" ? CellPlace{0, place_.row + 1} : CellPlace{place_.column + 1, place_.row};
  const std::string_view reference = AttributeOf(attributes, "r");
  const CellPlace stated = reference.empty() ? next : CellPlace::Parse(reference).value_or(CellPlace());
  if (stated.row < next.row || stated.column < next.column || stated.row > kSheetRows || stated.column > kSheetColumns)
    Refuse("is followed by one that is out of place");
  place_ = stated;
  type_ = AttributeOf(attributes, "t");
  style_ = ToIndex(AttributeOf(attributes, "s"));
  value_.clear();
  has_formula_ = false;
}

void CellParser::OnText(std::string_view text) {
  if (in_value_ && !error_) value_ += text;
  if (value_.size() > kMaxRecordBytes) Refuse("is over 256 MiB, which is the limit");
}

void CellParser::OnEnd(std::string_view name) {
  name = LocalName(name);
  in_value_ = false;
  in_phonetics_ &= name != "rPh";
  if (name != "c" || error_) return;
  if (has_formula_ && value_.empty() && type_ != "str") OnCell({place_, Cell::Kind::kUncomputed});
  if (value_.empty()) return;
  Cell cell{place_, Cell::Kind::kText, style_, value_};
  if (type_.empty() || type_ == "n") {
    cell.kind = Cell::Kind::kNumber;
  } else if (type_ == "s") {
    const size_t index = ToIndex(value_);
    if (index >= book_.string_ends.size()) return Refuse("names a string that the workbook lacks");
    const size_t begin = index == 0 ? 0 : book_.string_ends[index - 1];
    cell.text = std::string_view(book_.strings).substr(begin, book_.string_ends[index] - begin);
  } else if (type_ == "b" || type_ == "d") {
    cell.kind = Cell::Kind::kLiteral;
    if (type_ == "b") cell.text = value_ == "1" || value_ == "true" ? "true" : "false";
  } else {
    AppendCellText(std::exchange(value_, {}), value_);
    cell.text = value_;
  }
  if (!cell.text.empty()) OnCell(cell);
}

}  // namespace lakeload
