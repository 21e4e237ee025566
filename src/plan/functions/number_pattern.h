#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "types/data_type.h"
#include "types/value.h"

namespace lakeload {

/// A format of to_number and to_char, such as `S$999,990.00`: `[S | MI] [$] digits [. digits] [S | MI | PR]`.
class NumberPattern {
 public:
  static Result<NumberPattern> Compile(std::string_view format);

  /// The DECIMAL that holds all of its numbers.
  [[nodiscard]] DataType type() const { return DataType::Decimal(whole_digits_ + scale_, scale_); }
  /// Unscaled, in that type. Nothing if the text does not fit.
  [[nodiscard]] std::optional<Int128> Parse(std::string_view text) const;
  /// It never rounds: a number with more digits than the format, on either side of the point, is all `#`.
  [[nodiscard]] std::string Print(Int128 unscaled, int scale) const;

 private:
  enum class Sign : uint8_t { kNone, kPlusOrMinus, kMinus, kBrackets };
  /// The digits between two commas.
  struct Group {
    int digits = 0;
    /// It starts with 0, and so has all of its digits.
    bool is_padded = false;
  };

  [[nodiscard]] bool Fits(const std::vector<int>& group_sizes) const;
  void PrintWholePart(std::string_view digits, std::string& out) const;

  Sign leading_ = Sign::kNone;
  bool has_currency_ = false;
  std::vector<Group> groups_;
  int whole_digits_ = 0;
  bool has_point_ = false;
  int scale_ = 0;
  Sign trailing_ = Sign::kNone;
};

}  // namespace lakeload
