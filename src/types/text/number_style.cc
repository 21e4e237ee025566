#include "types/text/number_style.h"

#include <unicode/uloc.h>
#include <unicode/unum.h>

#include <array>
#include <memory>

#include <string>
#include "base/text.h"

namespace lakeload {

std::optional<NumberStyle> NumberStyleOfLocale(std::string_view locale) {
  // Spark's default is spelled as a country alone.
  const std::string name = EqualsIgnoreCase(locale, "US") ? "en_US" : ReplaceAll(locale, "-", "_");
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<UNumberFormat, void (*)(UNumberFormat*)> format(
      unum_open(UNUM_DECIMAL, nullptr, 0, name.c_str(), nullptr, &status), unum_close);
  if (U_FAILURE(status) != 0 || *uloc_getISO3Language(name.c_str()) == '\0') return std::nullopt;
  std::array<UChar, 8> mark{};
  unum_getSymbol(format.get(), UNUM_DECIMAL_SEPARATOR_SYMBOL, mark.data(), mark.size(), &status);
  return mark[0] == u',' ? NumberStyle::kComma : NumberStyle::kPoint;
}

}  // namespace lakeload
