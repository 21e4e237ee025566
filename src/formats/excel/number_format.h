#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakeload {

/// What a cell's format makes of its number.
enum class CellStyle : uint8_t { kNumber, kDate, kDatetime, kTime };

/// The part of a cell's format that bears on its value.
class NumberFormat {
 public:
  /// From a code such as `#,##0.00`.
  static NumberFormat Parse(std::string_view code);
  /// One that ECMA-376 fixes, so that a workbook has no code for it.
  static NumberFormat BuiltIn(int id);

  [[nodiscard]] CellStyle style() const { return style_; }
  /// What the sheet shows, if the format makes a code of the number, as `00000` and `000-00-0000` do.
  [[nodiscard]] std::optional<std::string> ShowAsCode(double number) const;
  /// With Excel's 15 digits and a decimal point. `stored` is the number as the workbook spells it.
  [[nodiscard]] std::string Spell(double number, std::string_view stored) const;

 private:
  // What stands between semicolons.
  struct Section {
    // From a condition such as `[<=99999]`.
    std::string comparison;
    double bound = 0;
    // A digit's place is kZeroPlace or kOptionalPlace, and all else is shown as it is.
    std::string shape;
    // It has no fraction, grouping, percent sign, currency or exponent.
    bool is_digits = true;

    [[nodiscard]] bool Holds(double number) const;
    void AddSymbol(char symbol);
    void AddBracket(std::string_view inside);
  };

  CellStyle style_ = CellStyle::kNumber;
  std::vector<Section> sections_;
  // How many the sheet shows, if the format fixes that.
  std::optional<int> decimals_;
};

}  // namespace lakeload
