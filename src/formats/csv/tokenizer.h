#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"

namespace lakeload {

struct CsvDialect {
  std::string separator = ",";
  std::optional<char> quote = '"';
  std::optional<char> escape;
  std::optional<char> comment;
  /// Nothing for CR and LF alike. CRLF then ends a line and an empty one.
  std::optional<char> line_end;
  /// A quote may open after spaces at a field's start.
  bool trim_leading = false;
  /// The escape also takes the meaning from a separator or a line end, outside quotes.
  bool escapes_unquoted = false;
};

/// Where the fields and lines of a text end, outside quotes.
struct CsvTokens {
  /// uint32_t offsets of each separator and line end.
  ByteBuffer field_ends;
  /// uint32_t indices into `field_ends` of those that end a line.
  ByteBuffer line_ends;
  /// Offsets of closing quotes that do not end their field.
  std::vector<uint32_t> early_quotes;
  /// Offsets of line ends inside fields.
  std::vector<uint32_t> inner_lines;
  bool has_quotes = false;
  /// Some quoted field holds more than its value between its first and last byte.
  bool has_escapes = false;
  /// The text stops inside quotes.
  bool ends_in_quotes = false;
};

/// Tokenizes `text`, which starts a line and which 128 readable bytes follow. Stops soon after `most_lines` lines or
/// `most_fields` fields.
///
/// A quote opens only at a field's start. A comment is a line of one field.
void TokenizeCsv(std::string_view text, const CsvDialect& dialect, size_t most_lines, size_t most_fields,
                 CsvTokens& tokens);

}  // namespace lakeload
