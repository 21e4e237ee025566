#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "types/text/number_style.h"

namespace lakeload {

/// A number as people and reports write it: `1.234,50`, `-$5`, `(33.52)`, `50.00-`, `12,50 EUR`.
struct WrittenNumber {
  /// What it spells in each style, without groups or currency, and with a decimal point. At least one is set.
  std::optional<std::string> as_point;
  std::optional<std::string> as_comma;
  /// Empty for none.
  std::string_view currency;
  /// It could as well be a code or a note: `(12)`, `50-`.
  bool has_odd_sign = false;
  /// It could as well be a phone number: `555 123 456`.
  bool has_spaces = false;

  /// Takes text without spaces around it.
  static std::optional<WrittenNumber> Parse(std::string_view text);

  [[nodiscard]] bool DependsOnStyle() const { return as_point != as_comma; }
  /// What it spells in a style. Nothing if it breaks the style, or if the style leaves it open.
  [[nodiscard]] std::optional<std::string> In(NumberStyle style) const;

  /// Of the digits and the marks among them.
  std::string_view body;
};

/// Whether text such as `192.168.100.200` is likelier an address than a number with three group marks.
bool IsNetworkAddress(std::string_view text);

}  // namespace lakeload
