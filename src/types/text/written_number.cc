#include "types/text/written_number.h"

#include <unicode/uchar.h>
#include <unicode/ucurr.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "types/text/number_text.h"
#include "types/text/text_cursor.h"

namespace lakeload {
namespace {

constexpr auto kSpaces = std::to_array<std::string_view>({" ", "\u00A0", "\u202F"});
constexpr auto kMinusSigns = std::to_array<std::string_view>({"-", "\u2212", "\u2013"});
constexpr auto kApostrophes = std::to_array<std::string_view>({"'", "\u2019"});

// The one of `choices` that `text` starts with, or an empty view.
std::string_view PrefixAmong(std::string_view text, std::span<const std::string_view> choices) {
  const auto found = std::ranges::find_if(choices, [&](std::string_view choice) { return text.starts_with(choice); });
  return found == choices.end() ? std::string_view() : *found;
}

// Without group marks, and with a decimal point. Nothing unless the groups are in place.
std::optional<std::string> ToPlain(std::string_view body, char group_mark, char decimal_mark) {
  const std::string_view first = TextCursor(body).TakeWhile(IsDigit);
  std::string plain(first);
  body.remove_prefix(first.size());
  std::string_view mark = body.starts_with(group_mark) ? body.substr(0, 1) : PrefixAmong(body, kSpaces);
  if (mark.empty()) mark = PrefixAmong(body, kApostrophes);
  size_t last_group = 3;
  while (!mark.empty() && body.starts_with(mark)) {
    const std::string_view group = TextCursor(body.substr(mark.size())).TakeWhile(IsDigit);
    last_group = group.size();
    // India groups by two above the thousands: 12,34,567.
    const bool is_group = last_group == 3 || (last_group == 2 && mark == ",");
    if (first.empty() || first.size() > 3 || first.front() == '0' || !is_group) return std::nullopt;
    plain += group;
    body.remove_prefix(mark.size() + group.size());
  }
  if (last_group != 3 || body.contains(group_mark)) return std::nullopt;
  if (body.starts_with(decimal_mark)) {
    plain += '.';
    body.remove_prefix(1);
  }
  plain += body;
  return NumberText::Parse(plain) ? std::optional(std::move(plain)) : std::nullopt;
}

// A symbol such as € or R$, a code such as EUR, or a usual abbreviation.
bool IsCurrency(std::string_view text) {
  static constexpr auto kAbbreviations =
      std::to_array<std::string_view>({"kr", "kr.", "Fr.", "zł", "Kč", "Ft", "lei", "Rs", "Rs.", "Rp", "円", "元"});
  if (std::ranges::contains(kAbbreviations, text)) return true;
  const std::string_view letters = TextCursor(text).TakeWhile([](char c) { return c >= 'A' && c <= 'Z'; }, 3);
  if (letters.size() == 3 && text.size() == 3)
    return ucurr_getNumericCode(std::u16string(text.begin(), text.end()).c_str()) != 0;
  if (letters.size() == text.size()) return false;
  auto end = static_cast<int32_t>(letters.size());
  UChar32 symbol = 0;
  U8_NEXT(text.begin(), end, std::ssize(text), symbol);  // NOLINT(bugprone-inc-dec-in-conditions): ICU's macro.
  // Cents are no unit of their own: 50¢ beside $2 is not 50.
  return end == std::ssize(text) && u_charType(symbol) == U_CURRENCY_SYMBOL && symbol != U'¢';
}

// What stands on one side of the digits.
struct Affix {
  int minus_signs = 0;
  int plus_signs = 0;
  int brackets = 0;
  std::string_view currency;

  static std::optional<Affix> Parse(std::string_view text, char bracket) {
    Affix affix;
    while (!text.empty()) {
      size_t size = 1;
      if (const std::string_view space = PrefixAmong(text, kSpaces); !space.empty()) {
        size = space.size();
      } else if (const std::string_view minus = PrefixAmong(text, kMinusSigns); !minus.empty()) {
        size = minus.size();
        ++affix.minus_signs;
      } else if (text[0] == '+' || text[0] == bracket) {
        ++(text[0] == '+' ? affix.plus_signs : affix.brackets);
      } else if (affix.currency.empty() || affix.currency.end() == text.begin()) {
        affix.currency = {affix.currency.empty() ? text.begin() : affix.currency.begin(), text.begin() + 1};
      } else {
        return std::nullopt;
      }
      text.remove_prefix(size);
    }
    return affix.currency.empty() || IsCurrency(affix.currency) ? std::optional(affix) : std::nullopt;
  }
};

}  // namespace

std::optional<WrittenNumber> WrittenNumber::Parse(std::string_view text) {
  constexpr size_t kLongestAffix = 16;
  size_t begin = std::ranges::find_if(text.substr(0, kLongestAffix), IsDigit) - text.begin();
  if (begin == text.size() || !IsDigit(text[begin])) return std::nullopt;
  const auto is_mark = [&](size_t at) { return at < text.size() && (text[at] == '.' || text[at] == ','); };
  if (is_mark(begin - 1) && (begin == 1 || !IsAsciiLetter(text[begin - 2]))) --begin;
  size_t end = text.find_last_of("0123456789") + 1;
  if (end + 1 == text.size() && text[end] == '.') ++end;
  if (text.size() - end > kLongestAffix) return std::nullopt;

  const std::optional<Affix> before = Affix::Parse(text.substr(0, begin), '(');
  const std::optional<Affix> after = before ? Affix::Parse(text.substr(end), ')') : std::nullopt;
  if (!before || !after || before->brackets != after->brackets || after->plus_signs > 0) return std::nullopt;
  const int negations = before->minus_signs + after->minus_signs + before->brackets;
  if (negations + before->plus_signs > 1 || (!before->currency.empty() && !after->currency.empty()))
    return std::nullopt;

  const std::string_view body = text.substr(begin, end - begin);
  const bool has_marks = body.find_first_of(".,") != std::string_view::npos;
  WrittenNumber number{.as_point = ToPlain(body, ',', '.'),
                       .as_comma = ToPlain(body, '.', ','),
                       .currency = before->currency.empty() ? after->currency : before->currency,
                       .has_odd_sign = !has_marks && negations > 0 && begin + body.size() < text.size(),
                       .has_spaces = !has_marks && body.contains(' '),
                       .body = body};
  if (!number.as_point && !number.as_comma) return std::nullopt;
  for (std::optional<std::string>* plain : {&number.as_point, &number.as_comma}) {
    if (*plain && negations + before->plus_signs > 0) (*plain)->insert(0, negations > 0 ? "-" : "+");
  }
  return number;
}

std::optional<std::string> WrittenNumber::In(NumberStyle style) const {
  if (style == NumberStyle::kComma) return as_comma;
  if (style == NumberStyle::kPoint || style == NumberStyle::kPlain || !DependsOnStyle()) return as_point;
  // `1.5` has one reading wherever it stands, and `1.234` has one if a point is likely.
  return !body.contains(',') && (!as_comma || style == NumberStyle::kLikelyPoint) ? as_point : std::nullopt;
}

bool IsNetworkAddress(std::string_view text) {
  if (std::ranges::count(text, '.') != 3) return false;
  return std::ranges::all_of(Split(text, '.'), [](std::string_view part) {
    return std::ranges::all_of(part, IsDigit) && (part.size() < 3 || (part.size() == 3 && part <= "255"));
  });
}

}  // namespace lakeload
