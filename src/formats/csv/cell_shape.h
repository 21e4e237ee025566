#pragma once

#include <cstdint>
#include <string_view>

namespace lakeload {

/// What a cell looks like, whatever its style. This tells values from names, and converts nothing.
enum class CellShape : uint8_t {
  /// Empty, or a word for that, such as `n/a`.
  kNone,
  kText,
  /// Letters with a run of digits, such as `INV-1001`. A name can look like that too.
  kCode,
  /// With or without a currency or a percent sign.
  kNumber,
  /// A date or a time of day.
  kTime,
  kTruth,
  /// Of mail or of a web page.
  kAddress,
};

CellShape ShapeOf(std::string_view cell);

/// Whether no name has that shape.
constexpr bool IsValue(CellShape shape) { return shape > CellShape::kCode; }

enum class TotalLabel : uint8_t {
  kNone,
  /// There are more words, as in `Total sales`, but also in the title of a film.
  kPossible,
  kSure,
};

TotalLabel AsTotalLabel(std::string_view cell);

}  // namespace lakeload
