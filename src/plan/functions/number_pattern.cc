#include "plan/functions/number_pattern.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "plan/coercion.h"
#include "plan/functions/definition.h"
#include "types/text/number_text.h"
#include "types/text/text_cursor.h"

namespace lakeload {
namespace {

using enum TypeKind;

bool IsPlace(char c) { return c == '0' || c == '9'; }

// Padding goes before a sign, so that the sign stays next to its digits.
void AppendPadding(std::string& out) {
  out.insert(out.ends_with('+') || out.ends_with('-') || out.ends_with('<') ? out.size() - 1 : out.size(), " ");
}

// For the same reason, a sign at the end goes before the padding.
void AppendClosing(char sign, std::string& out) { out.insert(out.find_last_not_of(' ') + 1, 1, sign); }

}  // namespace

Result<NumberPattern> NumberPattern::Compile(std::string_view format) {
  const auto refuse = [&](std::string_view why) {
    return Fail({"INVALID_FORMAT.UNEXPECTED_TOKEN", ErrorKind::kMisuse}, "The number format {} {}.", Quoted(format),
                why);
  };
  const std::string upper = ToUpper(format);
  TextCursor in(upper);
  const auto take_sign = [&] {
    return in.Skip('S') ? Sign::kPlusOrMinus : in.SkipIgnoringCase("MI") ? Sign::kMinus : Sign::kNone;
  };
  NumberPattern pattern;
  pattern.leading_ = take_sign();
  pattern.has_currency_ = in.Skip('$') || in.Skip('L');
  for (bool has_more = IsPlace(in.Peek()); has_more; has_more = in.Skip(',') || in.Skip('G')) {
    const std::string_view places = in.TakeWhile(IsPlace, kMaxDecimalPrecision + 1);
    if (places.empty()) return refuse("needs digits between its commas");
    pattern.whole_digits_ += pattern.groups_.emplace_back(static_cast<int>(places.size()), places[0] == '0').digits;
    if (pattern.whole_digits_ > kMaxDecimalPrecision) break;
  }
  pattern.has_point_ = in.Skip('.') || in.Skip('D');
  if (pattern.has_point_) pattern.scale_ = static_cast<int>(in.TakeWhile(IsPlace, kMaxDecimalPrecision + 1).size());
  pattern.trailing_ = in.SkipIgnoringCase("PR") ? Sign::kBrackets : take_sign();
  const int digits = pattern.whole_digits_ + pattern.scale_;
  if (digits > kMaxDecimalPrecision) return refuse("has over 38 digits");
  if (!in.AtEnd() || digits == 0 || (pattern.leading_ != Sign::kNone && pattern.leading_ == pattern.trailing_))
    return refuse("is not of the form [S | MI] [$] 0 or 9, with commas [. 0 or 9] [S | MI | PR]");
  return pattern;
}

// From the right. The groups that the text lacks have no digits.
bool NumberPattern::Fits(const std::vector<int>& group_sizes) const {
  if (group_sizes.size() > std::max<size_t>(groups_.size(), 1)) return false;
  if (groups_.empty()) return group_sizes[0] == 0;
  for (size_t i = 1; i <= groups_.size(); ++i) {
    const Group& group = groups_[groups_.size() - i];
    const int size = i <= group_sizes.size() ? group_sizes[group_sizes.size() - i] : 0;
    if (size > group.digits || (group.is_padded && size < group.digits)) return false;
  }
  return true;
}

std::optional<Int128> NumberPattern::Parse(std::string_view text) const {
  TextCursor in(text);
  bool is_negative = false;
  Int128 number = 0;
  int digits = 0;
  const auto take_sign = [&](Sign sign) {
    if (sign == Sign::kPlusOrMinus && in.Skip('+')) return;
    if (sign == Sign::kPlusOrMinus || sign == Sign::kMinus) is_negative ^= in.Skip('-');
  };
  // Spaces among the digits do not count.
  const auto take_digits = [&] {
    const int before = digits;
    for (const char c : in.TakeWhile([](char next) { return IsDigit(next) || IsAsciiSpace(next); })) {
      if (IsDigit(c) && ++digits <= kMaxDecimalPrecision) number = (number * 10) + (c - '0');
    }
    return digits - before;
  };
  const bool has_bracket = trailing_ == Sign::kBrackets && in.Skip('<');
  take_sign(leading_);
  if (has_currency_ && !in.Skip('$')) return std::nullopt;
  std::vector<int> group_sizes = {take_digits()};
  while (in.Skip(',')) group_sizes.push_back(take_digits());
  const int fraction = has_point_ && in.Skip('.') ? take_digits() : 0;
  take_sign(trailing_);
  if (has_bracket && !in.Skip('>')) return std::nullopt;
  if (!in.AtEnd() || digits == 0 || fraction > scale_ || !Fits(group_sizes)) return std::nullopt;
  for (int place = fraction; place < scale_; ++place) number *= 10;
  return is_negative != has_bracket ? -number : number;
}

// `digits` has a character for each place, with spaces before the first digit.
void NumberPattern::PrintWholePart(std::string_view digits, std::string& out) const {
  for (const Group& group : groups_) {
    if (&group != groups_.data()) {
      if (!out.empty() && IsDigit(out.back())) {
        out += ',';
      } else {
        AppendPadding(out);
      }
    }
    for (const char digit : digits.substr(0, group.digits)) {
      if (digit != ' ' || group.is_padded) {
        out += digit == ' ' ? '0' : digit;
      } else {
        AppendPadding(out);
      }
    }
    digits.remove_prefix(group.digits);
  }
}

std::string NumberPattern::Print(Int128 unscaled, int scale) const {
  const bool is_negative = unscaled < 0;
  const std::string text = DecimalToText(is_negative ? -unscaled : unscaled, scale);
  const size_t point = std::min(text.find('.'), text.size());
  std::string whole = text.substr(0, point);
  whole.erase(0, whole.find_first_not_of('0'));
  std::string fraction = text.substr(std::min(point + 1, text.size()));
  fraction.erase(fraction.find_last_not_of('0') + 1);
  if (std::ssize(whole) > whole_digits_ || std::ssize(fraction) > scale_) {
    whole.assign(whole_digits_, '#');
    fraction.assign(scale_, '#');
  }
  whole.insert(0, whole_digits_ - whole.size(), ' ');
  fraction.resize(scale_, '0');

  std::string out = trailing_ == Sign::kBrackets && is_negative ? "<" : "";
  const auto add_sign = [&](Sign sign) {
    if (sign == Sign::kMinus && !is_negative) out += ' ';
    if (sign == Sign::kPlusOrMinus || (sign == Sign::kMinus && is_negative))
      AppendClosing(is_negative ? '-' : '+', out);
  };
  add_sign(leading_);
  if (has_currency_) out += '$';
  PrintWholePart(whole, out);
  if (has_point_ && out.ends_with(' ')) out.back() = '0';
  if (has_point_) out += scale_ > 0 ? "." + fraction : " ";
  add_sign(trailing_);
  if (trailing_ == Sign::kBrackets && is_negative) AppendClosing('>', out);
  if (trailing_ == Sign::kBrackets && !is_negative) out += "  ";
  return out;
}

namespace {

Result<TypedExpr> BindToNumber(Call& call) {
  if (call.args[1].value.is_null()) return Constant({}, DataType::Decimal(10, 0));
  const NumberPattern pattern = TRY(NumberPattern::Compile(call.args[1].value.text()));
  return Computed(call, pattern.type(), [pattern](In row) -> Result<Int128> {
    if (const std::optional<Int128> number = pattern.Parse(row.Text(0))) return *number;
    return Fail("INVALID_FORMAT.MISMATCH_INPUT",
                "{} does not fit the format {}. Use try_to_number to get NULL instead.", Quoted(row.Text(0)),
                Quoted(row.Text(1)));
  });
}

Result<TypedExpr> BindBytesToChar(Call& call, const std::string& format) {
  if (format == "base64" || format == "hex") return Apply(call, format, {call.args[0]});
  if (format == "utf-8") return Apply(call, "decode", {call.args[0], Constant(format, kString)});
  return Fail("INVALID_PARAMETER_VALUE.BINARY_FORMAT", "The format of BINARY is base64, hex or utf-8, not {}.",
              Quoted(format));
}

Result<TypedExpr> BindToChar(Call& call) {
  const DataType given = call.args[0].type;
  if (given.IsDatetime()) return Apply(call, "date_format", std::move(call.args));
  const Value format = TRY(ConstantArgument(call, 1));
  if (format.is_null()) return Constant({}, kString);
  if (given.Is(kBinary)) return BindBytesToChar(call, ToLower(Trim(format.text())));
  if (given.IsIntegral()) {
    TRY(CastArgument(call, 0, AsDecimal(given)));
  } else if (!given.Is(kDecimal)) {
    TRY(Coerce(call, 0, given.Is(kFloat) ? "decimal(14,7)" : given.Is(kDouble) ? "decimal(30,15)" : "decimal(38,18)"));
  }
  return Computed(call, kString, [pattern = TRY(NumberPattern::Compile(format.text()))](In row) {
    return pattern.Print(row.Unscaled(0), row.type(0).scale());
  });
}

constexpr auto kFunctions = std::to_array<Function>({
    {"to_number try_to_number", "string constant", BindToNumber},
    {"to_char to_varchar", "any string", BindToChar},
});

}  // namespace

Functions NumberFormatFunctions() { return kFunctions; }

}  // namespace lakeload
