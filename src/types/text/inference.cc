#include "types/text/inference.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "types/text/plain_text.h"
#include "types/text/written_number.h"

namespace lakeload {
namespace {

constexpr size_t kDoubleDigits = 17;

bool IsSpecialReal(std::string_view text, const TextRules& rules) {
  // Only in this letter case, since Nan is also a name.
  return text == "NaN" || text == "Inf" || text == "-Inf" || text == "Infinity" || text == "-Infinity" ||
         text == rules.nan_text || text == rules.infinity_text || text == rules.negative_infinity_text;
}

}  // namespace

void TextEvidence::Note(uint16_t kind, std::string_view text) {
  constexpr size_t kLongestExample = 200;
  seen_ |= kind;
  ++(kind == kText ? texts_ : values_);
  std::string& example = kind == kText ? first_text_ : first_styled_;
  if ((kind & (kText | kNeedsStyle | kPointInDoubt)) != 0 && example.empty()) example = text.substr(0, kLongestExample);
}

void TextEvidence::Add(std::string_view text, const TextRules& rules) {
  text = Trim(text);
  if (text.empty() || IsSettled()) return;
  const uint16_t kind = Classify(text, rules);
  Note(kind == kDate && !rules.prefer_date ? uint16_t{kTimestamp} : kind, text);
}

void TextEvidence::AddString(std::string_view text) {
  if (!text.empty() && !IsSettled()) Note(kText, text);
}

void TextEvidence::AddCell(std::string_view cell, const TextRules& rules) {
  if (cell.empty()) return;
  const bool has_patterns = rules.date_pattern || rules.timestamp_pattern;
  PlainNumber number;
  int64_t time = 0;
  const auto needs_no_style = [&] {
    if (rules.number_style == NumberStyle::kComma) return number.scale == 0;
    return number.scale != 3 || rules.number_style != NumberStyle::kUnknown || (seen_ & kFraction) != 0;
  };
  if (cell.size() <= 15 && ReadPlainNumber(cell, number) && needs_no_style()) {
    const size_t whole = cell.size() - size_t{number.negative} - number.scale - (number.scale > 0 ? 1 : 0);
    whole_digits_ = std::max(whole_digits_, number.digits < kSmallPowersOfTen[number.scale] ? 0 : whole);
    fraction_digits_ = std::max<size_t>(fraction_digits_, number.scale);
    const Seen integer = std::in_range<int32_t>(number.Signed()) ? kInt : kLong;
    seen_ |= number.scale > 0 ? kFraction : integer;
  } else if (!has_patterns && cell.size() == 10 && ReadPlainDate(cell.begin(), time)) {
    seen_ |= rules.prefer_date ? kDate : kTimestamp;
  } else if (!has_patterns && ReadPlainTimestamp({cell.begin(), cell.size() - (cell.back() == 'Z' ? 1 : 0)}, time)) {
    seen_ |= kTimestamp;
  } else {
    return Add(cell, rules);
  }
  ++values_;
}

uint16_t TextEvidence::Classify(std::string_view text, const TextRules& rules) {
  const NumberStyle style = rules.number_style;
  const std::optional<WrittenNumber> written = WrittenNumber::Parse(text);
  if (!written || !written->currency.empty() || IsNetworkAddress(text)) return ClassifyOther(text, rules);
  const std::optional<std::string> plain = written->In(style);
  if (!plain) {
    if (style == NumberStyle::kPoint || style == NumberStyle::kComma) return ClassifyOther(text, rules);
    const uint16_t kind = ClassifyNumber(written->as_point.value_or(written->as_comma.value_or("")), rules);
    if (kind == kCode) return kind;
    return NumberText::Parse(text) ? kPointInDoubt : kNeedsStyle;
  }
  has_styled_number_ |= *plain != text;
  has_decimal_comma_ |= style == NumberStyle::kComma && written->DependsOnStyle();
  const bool is_stated = !rules.is_style_from_file && (style == NumberStyle::kPoint || style == NumberStyle::kComma);
  const bool is_loose = written->has_odd_sign || (written->has_spaces && !is_stated);
  return ClassifyNumber(*plain, rules) | (is_loose ? kLoose : 0);
}

uint16_t TextEvidence::ClassifyNumber(std::string_view text, const TextRules& rules) {
  const NumberText number = NumberText::Parse(text).value_or(NumberText{});
  const bool is_bare_exponent = number.has_exponent && text.find_first_of(".+-") == std::string_view::npos;
  // +12.50 is an amount, but +4412 and +1.5551234567 are phone numbers.
  const bool is_dialled = text.starts_with('+') && (number.fraction.empty() || number.fraction.size() > 6);
  if (is_dialled || (number.whole.size() > 1 && number.whole.starts_with('0')) ||
      (is_bare_exponent && rules.number_style != NumberStyle::kPlain))
    return kCode;
  const bool fits_double =
      number.whole.size() + number.fraction.size() <= kDoubleDigits || number.SignificantDigits() <= kDoubleDigits;
  if (number.has_exponent || number.whole.size() + number.fraction.size() > 300) {
    const bool in_range = std::isnormal(NearestReal(text, TypeKind::kDouble)) ||
                          (number.SignificantDigits() == 0 && number.exponent == 0);
    return fits_double && in_range ? kOnlyReal : kCode;
  }
  whole_digits_ = std::max(whole_digits_, number.whole == "0" ? 0 : number.whole.size());
  fraction_digits_ = std::max(fraction_digits_, number.fraction.size());
  if (number.has_point) return fits_double ? kFraction : kFraction | kOnlyExact;
  const Parsed<Int128> whole = number.Unscaled(0, false);
  if (!whole) return kCode;
  if (InRange(*whole, TypeKind::kInt)) return kInt;
  if (!InRange(*whole, TypeKind::kLong)) return kHuge | kOnlyExact;
  constexpr Int128 kLargestExactInDouble = Int128{1} << 53;
  return *whole > kLargestExactInDouble || *whole < -kLargestExactInDouble ? kLong | kOnlyExact : kLong;
}

uint16_t TextEvidence::ClassifyOther(std::string_view text, const TextRules& rules) {
  if (EqualsIgnoreCase(text, "true") || EqualsIgnoreCase(text, "false")) return kBoolean;
  if (IsSpecialReal(text, rules)) return kOnlyReal;
  std::optional<DatetimeText> parsed;
  if (rules.date_pattern) parsed = rules.date_pattern->Parse(text);
  if (parsed && !parsed->Exceeds(TypeKind::kDate)) return kDate;
  if (!parsed && rules.timestamp_pattern) parsed = rules.timestamp_pattern->Parse(text);
  if (parsed) return parsed->has_nanos ? kText : kTimestamp;
  const Parsed<DatetimeText> usual = ParseFileDatetime(text);
  if (!usual || usual->has_nanos) return kText;
  if (usual->has_time) return rules.timestamp_pattern ? kText : kTimestamp;
  // 2024.1.15 and 1.2.2024 are as likely version numbers.
  const bool like_a_version = std::ranges::count(text, '.') == 2 && text.size() < 10;
  return rules.date_pattern || like_a_version ? kText : kDate;
}

void TextEvidence::Merge(const TextEvidence& other) {
  seen_ |= other.seen_;
  has_styled_number_ |= other.has_styled_number_;
  has_decimal_comma_ |= other.has_decimal_comma_;
  texts_ += other.texts_;
  values_ += other.values_;
  if (first_text_.empty()) first_text_ = other.first_text_;
  if (first_styled_.empty()) first_styled_ = other.first_styled_;
  whole_digits_ = std::max(whole_digits_, other.whole_digits_);
  fraction_digits_ = std::max(fraction_digits_, other.fraction_digits_);
}

DataType TextEvidence::Type(bool prefer_decimal) const {
  if (seen_ == 0) return TypeKind::kNull;
  if ((seen_ & kLoose) != 0 && (seen_ & kFraction) == 0) return TypeKind::kString;
  const size_t precision = std::max<size_t>(whole_digits_ + fraction_digits_, 1);
  const bool fits_decimal = SawOnly(kNumber & ~kOnlyReal) && precision <= kMaxDecimalPrecision;
  for (const TypeKind kind : {TypeKind::kBoolean, TypeKind::kInt, TypeKind::kLong, TypeKind::kDouble, TypeKind::kDate,
                              TypeKind::kTimestamp}) {
    if (Fits(kind) && !(kind == TypeKind::kDouble && prefer_decimal && fits_decimal)) return kind;
  }
  if (!fits_decimal) return TypeKind::kString;
  return DataType::Decimal(static_cast<int>(precision), static_cast<int>(fraction_digits_));
}

bool TextEvidence::NeedsNumberStyle() const {
  if (!SawOnly(kNumber | kNeedsStyle)) return false;
  return (seen_ & kNeedsStyle) != 0 || ((seen_ & kPointInDoubt) != 0 && (seen_ & kFraction) == 0);
}

DataType TextEvidence::TypeOfMost() const {
  if (texts_ == 0 || texts_ >= values_) return {};
  TextEvidence most = *this;
  most.seen_ &= ~kText;
  if ((seen_ & kNeedsStyle) != 0) most.seen_ = (most.seen_ & ~kNeedsStyle) | kFraction;
  const DataType type = most.Type();
  return type.Is(TypeKind::kString) ? DataType() : type;
}

bool TextEvidence::Fits(const DataType& type) const {
  switch (type.kind()) {
    case TypeKind::kBoolean: return SawOnly(kBoolean);
    case TypeKind::kInt: return SawOnly(kInt);
    case TypeKind::kLong: return SawOnly(kInt | kLong | kOnlyExact);
    case TypeKind::kDouble: return SawOnly(kInt | kLong | kFraction | kOnlyReal | kLoose | kPointInDoubt);
    case TypeKind::kDecimal:
      return SawOnly(kNumber & ~kOnlyReal) && std::cmp_less_equal(fraction_digits_, type.scale()) &&
             std::cmp_less_equal(whole_digits_, type.precision() - type.scale());
    case TypeKind::kDate: return SawOnly(kDate);
    case TypeKind::kTimestamp: return SawOnly(kDate | kTimestamp);
    default: return type.Is(TypeKind::kString);
  }
}

}  // namespace lakeload
