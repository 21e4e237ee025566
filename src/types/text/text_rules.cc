#include "types/text/text_rules.h"

#include <cmath>
#include <limits>

#include "base/text.h"
#include "types/cast.h"
#include "types/text/inference.h"
#include "types/text/written_number.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

constexpr std::unexpected kMalformed(Misfit::kMalformed);

const std::optional<DatetimePattern>& PatternFor(const DataType& type, const TextRules& rules) {
  return type.Is(TypeKind::kDate) ? rules.date_pattern : rules.timestamp_pattern;
}

std::optional<double> SpecialReal(std::string_view text, const TextRules& rules) {
  if (text == rules.nan_text) return std::numeric_limits<double>::quiet_NaN();
  if (text == rules.infinity_text) return std::numeric_limits<double>::infinity();
  if (text == rules.negative_infinity_text) return -std::numeric_limits<double>::infinity();
  return ParseSpecialReal(text);
}

Parsed<Value> ParsePlainNumber(std::string_view text, const NumberText& number, const DataType& type) {
  if (!type.IsFloating()) {
    return number.Unscaled(type.scale(), false).and_then([&](Int128 unscaled) { return ExactNumber(unscaled, type); });
  }
  const double real = NearestReal(text, type);
  if (std::isinf(real)) return std::unexpected(Misfit::kOutOfRange);
  return real;
}

Parsed<Value> ParseNumber(std::string_view text, const DataType& type, const TextRules& rules) {
  const NumberStyle style = rules.number_style;
  const std::optional<NumberText> number = NumberText::Parse(text);
  if (number && (!number->has_point || style == NumberStyle::kPoint || style == NumberStyle::kPlain))
    return ParsePlainNumber(text, *number, type);
  if (type.IsFloating()) {
    if (const std::optional<double> special = SpecialReal(text, rules)) return *special;
  }
  const std::optional<WrittenNumber> written = WrittenNumber::Parse(text);
  if (!written) return kMalformed;
  // Where fractions are not expected, 1.000 is as likely a thousand, whatever the format suggests.
  const std::optional<std::string> plain =
      written->In(style == NumberStyle::kLikelyPoint && type.IsIntegral() ? NumberStyle::kUnknown : style);
  if (!plain) return std::unexpected(Misfit::kNeedsNumberStyle);
  if (!written->currency.empty() && !rules.takes_currency) return std::unexpected(Misfit::kCurrency);
  return ParsePlainNumber(*plain, NumberText::Parse(*plain).value_or(NumberText{}), type);
}

// Whether inference would have kept this text from becoming a value of the type, and why.
std::optional<Misfit> InferenceObjects(std::string_view text, const DataType& type, const TextRules& rules) {
  TextEvidence evidence;
  evidence.Add(text, rules);
  if (type.IsNumeric() && evidence.NeedsNumberStyle()) return Misfit::kNeedsNumberStyle;
  if (evidence.Fits(type)) return std::nullopt;
  if (rules.conversion == Conversion::kInferred) return Misfit::kMalformed;
  if (!type.IsNumeric()) return std::nullopt;
  const DataType shown = evidence.Type();
  if (shown.Is(TypeKind::kString) && WrittenNumber::Parse(text)) return Misfit::kKeptAsText;
  // An id with more digits than DOUBLE keeps.
  return type.IsFloating() && shown.IsNumeric() && !evidence.Fits(TypeKind::kDouble)
             ? std::optional(Misfit::kTooPrecise)
             : std::nullopt;
}

Parsed<Value> ParseDatetime(std::string_view text, const DataType& type, const TextRules& rules) {
  const std::optional<DatetimePattern>& pattern = PatternFor(type, rules);
  std::optional<DatetimeText> parsed;
  if (pattern) parsed = rules.IsCast() ? pattern->ParseAsSpark(text) : pattern->Parse(text);
  if (!parsed && type.IsTimestamp() && rules.date_pattern && !rules.IsCast()) parsed = rules.date_pattern->Parse(text);
  if (!parsed) {
    if (pattern) return kMalformed;
    Parsed<DatetimeText> usual = ParseFileDatetime(text);
    if (!usual) return std::unexpected(usual.error());
    parsed = *std::move(usual);
  }
  // A pattern says which parts are wanted, so a dateFormat may hold a time of day.
  if (!rules.IsCast() && (pattern ? parsed->has_nanos : parsed->Exceeds(type.kind()))) {
    return std::unexpected(Misfit::kTooPrecise);
  }
  return parsed->To(type.kind(), rules.zone);
}

}  // namespace

Parsed<Value> ParseText(std::string_view text, const DataType& type, const TextRules& rules) {
  if (type.Is(TypeKind::kString) || type.Is(TypeKind::kBinary)) return text;
  if (type.Is(TypeKind::kVariant)) return rules.IsCast() ? CastText(text, type, rules.zone) : UntypedToVariant(text);
  const std::string_view trimmed = Trim(text);
  if (trimmed.empty()) return Value();
  if (rules.IsCast()) {
    const bool by_pattern = type.IsDatetime() && PatternFor(type, rules);
    Parsed<Value> cast = by_pattern ? ParseDatetime(text, type, rules) : CastText(text, type, rules.zone);
    return cast || rules.conversion == Conversion::kCast ? std::move(cast) : Value();
  }
  if (rules.KeepsCodes()) {
    if (const std::optional<Misfit> misfit = InferenceObjects(trimmed, type, rules)) return std::unexpected(*misfit);
  }
  if (type.IsNumeric()) return ParseNumber(trimmed, type, rules);
  if (type.IsDatetime()) return ParseDatetime(trimmed, type, rules);
  return CastText(trimmed, type, rules.zone);
}

std::string ExplainMisfit(Misfit misfit, std::string_view text, const DataType& type, const TextRules& rules) {
  const std::string value = Quoted(text);
  const std::string_view format_option = type.Is(TypeKind::kDate) ? "dateFormat" : "timestampFormat (or dateFormat)";
  switch (misfit) {
    case Misfit::kOutOfRange: return Format("{} is out of the range of {}. Use a wider type.", value, type.ToSql());
    case Misfit::kTooPrecise:
      return Format(
          "{} cannot be stored as {} without losing part of it. Use a type that holds it, or CAST it in a SELECT.",
          value, type.ToSql());
    case Misfit::kAmbiguousDate:
      return Format(
          "{} does not show the order of day, month and year. Set {}, for example to 'dd/MM/yyyy' or 'MM/dd/yyyy'.",
          value, format_option);
    case Misfit::kNeedsNumberStyle:
      return Format(
          "{} depends on whether numbers are written as 1,234.5 or 1.234,5, and the file does not keep to one "
          "way that shows it. Set locale, for example to 'en-US' or 'de-DE'.",
          value);
    case Misfit::kCurrency:
      return Format("{} has a currency, which {} would lose, and the column does not keep to one. Make it a STRING.",
                    value, type.ToSql());
    case Misfit::kAmbiguousZone:
      return Format(
          "{} names a zone that has several meanings. Set timeZone to the region that it means, such as "
          "'Europe/London' or 'America/Chicago'.",
          value);
    case Misfit::kKeptAsText: return Format("{} would not be the same text again as {}.", value, type.ToSql());
    case Misfit::kMalformed: break;
  }
  if (type.IsDatetime() && PatternFor(type, rules)) {
    return Format("{} is no {} of the pattern {}.", value, type.ToSql(), Quoted(PatternFor(type, rules)->text()));
  }
  if (rules.IsCast()) return Format("{} cannot be cast to {}. Use try_cast to get NULL instead.", value, type.ToSql());
  std::string advice = type.IsDatetime() ? Format(" For another spelling, set {}.", format_option) : "";
  // Text with a digit holds a value, which nullValue would lose. MySQL writes 0000-00-00 for none.
  if (text.find_first_of("123456789") == std::string_view::npos) {
    advice += " If it means \"no value\", set nullValue to it.";
  } else if (advice.empty()) {
    advice = " To keep it, make the column a STRING.";
  }
  return Format("{} is not a valid {}.{}", value, type.ToSql(), advice);
}

}  // namespace lakeload
