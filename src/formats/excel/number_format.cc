#include "formats/excel/number_format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ranges>

#include "base/text.h"

namespace lakeload {
namespace {

// XML cannot hold these two, so no code has them.
constexpr char kZeroPlace = '\1';
constexpr char kOptionalPlace = '\2';
constexpr int kExcelDigits = 15;
constexpr double kLeastInexactInteger = 1e15;

bool IsPlace(char c) { return c == kZeroPlace || c == kOptionalPlace; }

CellStyle StyleOfSymbols(std::string_view symbols) {
  const std::string letters = ToLower(symbols);
  const bool has_time = letters.contains('h') || letters.contains('s');
  if (letters.contains('d') || letters.contains('y')) return has_time ? CellStyle::kDatetime : CellStyle::kDate;
  if (has_time) return CellStyle::kTime;
  return letters.contains('m') ? CellStyle::kDate : CellStyle::kNumber;
}

template <typename... Options>
std::string Print(double number, Options... options) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number, options...).ptr};
}

double Rounded(double number, std::chars_format format, int precision) {
  const std::string text = Print(number, format, precision);
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

void NumberFormat::Section::AddSymbol(char symbol) {
  if (symbol == '0' || symbol == '#') {
    shape += symbol == '0' ? kZeroPlace : kOptionalPlace;
  } else {
    shape += symbol;
    is_digits &= std::string_view(" -()+:").contains(symbol);
  }
}

void NumberFormat::Section::AddBracket(std::string_view inside) {
  // `[$-409]` is a language, and `[$€-407]` a currency.
  is_digits &= !inside.starts_with('$') || inside.starts_with("$-");
  const size_t size = std::min(inside.find_first_not_of("<>="), inside.size());
  if (size == 0) return;
  comparison = inside.substr(0, size);
  std::from_chars(inside.begin() + size, inside.end(), bound);
}

bool NumberFormat::Section::Holds(double number) const {
  if (number == bound) return comparison.empty() || comparison.contains('=');
  return comparison.empty() || comparison.contains(number < bound ? '<' : '>');
}

NumberFormat NumberFormat::Parse(std::string_view code) {
  NumberFormat format;
  format.sections_.emplace_back();
  // Of the first section, without what is quoted.
  std::string symbols;
  bool counts_time = false;
  for (size_t at = 0; at < code.size(); ++at) {
    Section& section = format.sections_.back();
    const bool is_first = format.sections_.size() == 1;
    const char c = code[at];
    if (c == '"' || c == '[') {
      const size_t end = std::min(code.find(c == '[' ? ']' : c, at + 1), code.size());
      const std::string_view inside = code.substr(at + 1, end - at - 1);
      at = end;
      if (c == '"') section.shape += inside;
      if (c == '[') section.AddBracket(inside);
      // As in [h]:mm.
      counts_time |= c == '[' && is_first && inside.find_first_not_of("hmsHMS") == std::string_view::npos;
    } else if (c == '\\' || c == '_' || c == '*') {
      // The last two only pad the cell.
      do {
        if (++at < code.size() && c == '\\') section.shape += code[at];
      } while (at + 1 < code.size() && IsUtf8Continuation(code[at + 1]));
    } else if (c == ';') {
      format.sections_.emplace_back();
    } else {
      section.AddSymbol(c);
      if (is_first) symbols += c;
    }
  }
  format.style_ = counts_time ? CellStyle::kTime : StyleOfSymbols(symbols);
  if (symbols.contains('0') && symbols.find_first_of("Ee/") == std::string::npos) {
    const std::string_view fraction = std::string_view(symbols).substr(std::min(symbols.find('.'), symbols.size()));
    format.decimals_ = static_cast<int>(std::ranges::count_if(fraction, [](char c) { return c == '0' || c == '#'; }) +
                                        (symbols.contains('%') ? 2 : 0));
  }
  return format;
}

NumberFormat NumberFormat::BuiltIn(int id) {
  const auto in = [id](int first, int last) { return id >= first && id <= last; };
  if (in(18, 21) || in(32, 35) || in(45, 47) || in(55, 56)) return Parse("h:mm");
  if (id == 22) return Parse("m/d/yy h:mm");
  if (in(14, 17) || in(27, 36) || in(50, 58)) return Parse("m/d/yy");
  if (id == 1 || id == 3 || in(5, 6) || in(37, 38) || in(41, 42)) return Parse("0");
  if (id == 2 || id == 4 || in(7, 9) || in(39, 40) || in(43, 44)) return Parse("0.00");
  return id == 10 ? Parse("0.00%") : NumberFormat();
}

std::optional<std::string> NumberFormat::ShowAsCode(double number) const {
  const auto section = std::ranges::find_if(sections_, [&](const Section& each) { return each.Holds(number); });
  if (section == sections_.end() || !section->is_digits) return std::nullopt;
  const std::string& shape = section->shape;
  const auto first_place = std::ranges::find_if(shape, IsPlace);
  const bool pads = std::ranges::count_if(shape, IsPlace) > 1 && *first_place == kZeroPlace;
  // The sheet would hide a fraction.
  if (!pads || number < 0 || number >= kLeastInexactInteger || number != std::floor(number)) return std::nullopt;
  std::string digits = number == 0 ? "" : Print(number, std::chars_format::fixed);
  std::string reversed;
  for (const char& c : shape | std::views::reverse) {
    if (!IsPlace(c) || (digits.empty() && c == kZeroPlace)) reversed += IsPlace(c) ? '0' : c;
    // The first place takes all digits that are left.
    for (bool takes = IsPlace(c); takes && !digits.empty(); takes = &c == &*first_place) {
      reversed += digits.back();
      digits.pop_back();
    }
  }
  std::ranges::reverse(reversed);
  return std::string(Trim(reversed));
}

std::string NumberFormat::Spell(double number, std::string_view stored) const {
  const double exact = number;
  if (stored.size() > kExcelDigits) number = Rounded(number, std::chars_format::scientific, kExcelDigits - 1);
  // A difference keeps the error of its larger terms: 100.1 - 100 is 0.0999999999999943. Seven zeros or nines after
  // the digits that the sheet shows, in a number that has more than 15, are such an error.
  if (number != exact && decimals_ && *decimals_ < kExcelDigits && std::abs(number) < kLeastInexactInteger) {
    const double shown = Rounded(number, std::chars_format::fixed, *decimals_);
    if (std::abs(shown - number) < std::pow(10.0, -*decimals_ - 7)) number = shown;
  }
  if (number == 0) return "0";
  const bool is_moderate = std::abs(number) < kLeastInexactInteger && std::abs(number) > 1e-9;
  return Print(number, is_moderate ? std::chars_format::fixed : std::chars_format::scientific);
}

}  // namespace lakeload
