#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json/cursor.h"

namespace lakeload {

/// JSON as Spark's functions read it: with single quotes and NaN, and with numbers kept as they are written.
struct JsonNode {
  enum class Kind : uint8_t { kNull, kBoolean, kInteger, kReal, kString, kArray, kObject };

  /// Reads the first value of `text`. Nothing if that is malformed, or nests over 1,000 deep.
  static std::optional<JsonNode> Parse(std::string_view text);
  /// Becomes the value that starts with `token`, which `in` has just read. False if that is malformed.
  bool Read(JsonCursor& in, const JsonCursor::Token& token);

  /// Without white space. With `as_doubles`, `1.50` becomes `1.5`.
  void AppendTo(std::string& out, bool as_doubles) const;
  /// A string's text, and JSON for other values.
  [[nodiscard]] std::string ToText(bool as_doubles) const;

  Kind kind = Kind::kNull;
  /// A string's value, or how another scalar is written.
  std::string text;
  /// Its name in the object that holds it.
  std::string key;
  std::vector<JsonNode> children;
};

}  // namespace lakeload
