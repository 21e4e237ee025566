#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/csv/scanner.h"
#include "formats/file_reader.h"

namespace lakeload {

/// What the first rows of one file show.
struct CsvLayout {
  FieldSyntax syntax;
  /// One for each field of a row: what the header calls it, or empty. None for a file without rows.
  std::vector<std::string> names;
  bool has_header = false;
  /// The header's line, by which it is known when it comes again. Empty if a row could look the same.
  std::string header_text;
  /// Where the rows start.
  int64_t data_offset = 0;
  /// As in ReadSummary.
  std::vector<std::string> notes;
};

/// Settles the separator and the header of the file that `scanner` has just opened.
Result<CsvLayout> FindCsvLayout(CsvScanner& scanner, const CsvOptions& options, const HeaderHints& hints);

}  // namespace lakeload
