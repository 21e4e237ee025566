#include "formats/csv/cell_shape.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "types/text/datetime_text.h"
#include "types/text/written_number.h"

namespace lakeload {
namespace {

// Digits and their separators alone, as in 24/10/26, 10:30 or 2026-10.
bool IsNumericTime(std::string_view cell) {
  if (cell.ends_with("AM") || cell.ends_with("PM")) cell = Trim(cell.substr(0, cell.size() - 2));
  return !cell.empty() && IsDigit(cell.front()) && IsDigit(cell.back()) &&
         cell.find_first_not_of("0123456789/-.:T ") == std::string_view::npos;
}

bool IsCode(std::string_view cell) {
  constexpr int kLeastRun = 3;
  constexpr int kLeastScattered = 8;
  int run = 0;
  for (const char c : cell) {
    run = IsDigit(c) ? run + 1 : 0;
    if (run == kLeastRun) break;
  }
  return !cell.contains(' ') && (run == kLeastRun || std::ranges::count_if(cell, IsDigit) >= kLeastScattered);
}

}  // namespace

CellShape ShapeOf(std::string_view cell) {
  static constexpr auto kNulls =
      std::to_array<std::string_view>({"", "-", "--", "n/a", "na", "null", "nan", "none", "\\N", "#N/A"});
  cell = Trim(cell);
  const auto is_cell = [&](std::string_view word) {
    return word.size() == cell.size() && EqualsIgnoreCase(word, cell);
  };
  if (std::ranges::any_of(kNulls, is_cell)) return CellShape::kNone;
  if (is_cell("true") || is_cell("false")) return CellShape::kTruth;
  const size_t at = cell.find('@');
  const bool is_mail = at != 0 && at != std::string_view::npos && cell.substr(at).contains('.');
  if ((is_mail || cell.contains("://")) && !cell.contains(' ')) return CellShape::kAddress;
  if (std::ranges::none_of(cell, IsDigit)) return CellShape::kText;

  if (WrittenNumber::Parse(cell.ends_with('%') ? Trim(cell.substr(0, cell.size() - 1)) : cell))
    return CellShape::kNumber;
  const Parsed<DatetimeText> time = ParseFileDatetime(cell);
  if (time || time.error() == Misfit::kAmbiguousDate || IsNumericTime(cell)) return CellShape::kTime;
  return IsCode(cell) ? CellShape::kCode : CellShape::kText;
}

TotalLabel AsTotalLabel(std::string_view cell) {
  static constexpr auto kLabels = std::to_array<std::string_view>(
      {"total",        "totals",       "grand total",  "grand totals", "subtotal",      "sub-total",      "sub total",
       "sum",          "summe",        "summen",       "gesamt",       "gesamtsumme",   "gesamtergebnis", "insgesamt",
       "totaal",       "eindtotaal",   "totale",       "totaux",       "total général", "total general",  "total geral",
       "totales",      "totalt",       "summa",        "suma",         "razem",         "celkem",         "toplam",
       "genel toplam", "итого",        "всего",        "合計",         "合计",          "総計",           "总计",
       "합계",         "report total", "overall total"});
  constexpr size_t kLongestLabel = 60;
  const size_t start = cell.find_first_not_of(" *=#");
  if (start == std::string_view::npos || cell.size() > kLongestLabel || IsDigit(cell[start])) return TotalLabel::kNone;
  const std::string lower = ToLower(cell.substr(start));
  TotalLabel best = TotalLabel::kNone;
  for (const std::string_view label : kLabels) {
    // Chinese and Japanese put no spaces between words.
    const bool needs_no_space = static_cast<uint8_t>(label[0]) >= 0xE0;
    const bool ends_in_label =
        lower.size() > label.size() && lower.ends_with(label) && lower[lower.size() - label.size() - 1] == ' ';
    if (ends_in_label || (needs_no_space && lower.contains(label))) best = std::max(best, TotalLabel::kPossible);
    if (!lower.starts_with(label)) continue;
    const std::string_view rest = std::string_view(lower).substr(label.size());
    const size_t next = rest.find_first_not_of(" *=.");
    if (next == std::string_view::npos || rest[next] == ':' || rest[next] == '(') return TotalLabel::kSure;
    if (next > 0) best = rest.contains(':') ? TotalLabel::kSure : TotalLabel::kPossible;
  }
  return best;
}

}  // namespace lakeload
