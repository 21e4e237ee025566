#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "types/text/datetime_text.h"

namespace lakeload {

/// A Java pattern such as `dd/MM/yyyy HH:mm[:ss]`, as Spark reads and writes it, with English names.
class DatetimePattern {
 public:
  static Result<DatetimePattern> Compile(std::string_view pattern);

  [[nodiscard]] const std::string& text() const { return text_; }
  /// Parts that the pattern lacks are those of 1970-01-01 00:00:00.
  [[nodiscard]] std::optional<DatetimeText> Parse(std::string_view text) const;
  /// For SQL functions, in which a zone's name means what it does in Java: `BST` is Bangladesh.
  [[nodiscard]] std::optional<DatetimeText> ParseAsSpark(std::string_view text) const;
  [[nodiscard]] std::string Print(int64_t utc_micros, const TimeZone& zone) const;

  struct Token {
    /// A pattern letter, `[`, `]`, or `'` for a literal.
    char letter = '\'';
    size_t count = 0;
    std::string literal;
    /// Digits that the numbers directly after this one need, as in `yyyyMMdd`.
    size_t reserved_digits = 0;
  };
  [[nodiscard]] const std::vector<Token>& tokens() const { return tokens_; }

 private:
  std::string text_;
  std::vector<Token> tokens_;
};

/// Refuses a `dateFormat` or `timestampFormat` that is valid but surely mistyped, such as `dd/mm/yyyy`.
Status CheckFilePattern(const DatetimePattern& pattern);

}  // namespace lakeload
