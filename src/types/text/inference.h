#pragma once

#include <cstdint>
#include <string_view>

#include <string>
#include "types/data_type.h"
#include "types/text/text_rules.h"

namespace lakeload {

/// What a column's texts show of its type. The type never changes a value: `007`, `+4412` and `12E3` stay STRING, and
/// numbers that DOUBLE would alter give DECIMAL or STRING. The order of the texts does not matter.
class TextEvidence {
 public:
  void Add(std::string_view text, const TextRules& rules);
  /// The same, and faster, for text that is padded as the cells of ConvertCells are.
  void AddCell(std::string_view cell, const TextRules& rules);
  /// For text that its format marks as text, whatever it spells.
  void AddString(std::string_view text);
  void Merge(const TextEvidence& other);

  /// No further text can change the type, or make its texts the exception.
  [[nodiscard]] bool IsSettled() const { return (seen_ & kCode) != 0 || texts_ > values_ + kTextsToSettle; }
  /// kNull if there was no value.
  [[nodiscard]] DataType Type(bool prefer_decimal = false) const;
  /// Whether `type` holds all these texts, and other evidence could have led to it.
  [[nodiscard]] bool Fits(const DataType& type) const;

  /// All texts are numbers, but what some are depends on a style that the rules did not give.
  [[nodiscard]] bool NeedsNumberStyle() const;
  /// What the type would be without the texts that make it STRING, if those are the fewer. Else kNull.
  [[nodiscard]] DataType TypeOfMost() const;
  /// The text to show for either of those two. Empty before there is one.
  [[nodiscard]] const std::string& example() const { return texts_ > 0 ? first_text_ : first_styled_; }

  /// A number is not spelled as CAST would read it.
  [[nodiscard]] bool has_styled_number() const { return has_styled_number_; }
  [[nodiscard]] bool has_decimal_comma() const { return has_decimal_comma_; }

 private:
  enum Seen : uint16_t {
    kInt = 1 << 0,
    kLong = 1 << 1,
    kHuge = 1 << 2,
    kFraction = 1 << 3,
    /// Has an exponent, or is NaN or infinite.
    kOnlyReal = 1 << 4,
    /// Has more digits than DOUBLE keeps.
    kOnlyExact = 1 << 5,
    /// Such as `(12)` or `1 200`: a number only beside fractions.
    kLoose = 1 << 6,
    /// Such as `1.234`, without a style: a fraction only beside others.
    kPointInDoubt = 1 << 7,
    kBoolean = 1 << 8,
    kDate = 1 << 9,
    kTimestamp = 1 << 10,
    kText = 1 << 11,
    /// Digits that are meant as text, such as `007`.
    kCode = 1 << 12,
    /// Such as `12,50` or `1,234`, without a style.
    kNeedsStyle = 1 << 13,
    kNumber = kInt | kLong | kHuge | kFraction | kOnlyReal | kOnlyExact | kLoose | kPointInDoubt,
  };
  static constexpr int64_t kTextsToSettle = 16;

  void Note(uint16_t kind, std::string_view text);
  uint16_t Classify(std::string_view text, const TextRules& rules);
  uint16_t ClassifyNumber(std::string_view text, const TextRules& rules);
  static uint16_t ClassifyOther(std::string_view text, const TextRules& rules);
  [[nodiscard]] bool SawOnly(int kinds) const { return (seen_ & ~kinds) == 0; }

  uint16_t seen_ = 0;
  bool has_styled_number_ = false;
  bool has_decimal_comma_ = false;
  size_t whole_digits_ = 0;
  size_t fraction_digits_ = 0;
  // How many were kText, and how many anything else.
  int64_t texts_ = 0;
  int64_t values_ = 0;
  std::string first_text_;
  std::string first_styled_;
};

}  // namespace lakeload
