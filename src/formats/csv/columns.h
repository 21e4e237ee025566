#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/csv/layout.h"
#include "formats/file_reader.h"

namespace lakeload {

/// What a file's fields are called, and which of them a request reads.
struct CsvColumns {
  /// One for each field, distinct, and spelled as the known column where they match one.
  std::vector<std::string> names;
  /// The header gives these no name, as when a spreadsheet saves an unused column. They count only with values.
  std::vector<bool> is_unnamed;
  /// A record may end before the unnamed fields at the end.
  size_t least_fields = 0;
  /// For each of the request's columns.
  std::vector<std::optional<size_t>> fields;
  /// Those that are not read, and whose values are a ReadFault.
  std::vector<size_t> extras;
  /// As in ReadSummary.
  std::vector<std::string> notes;

  /// Only names the fields, for a survey. Fails if the file shares no column with those before it.
  static Result<CsvColumns> Name(const CsvLayout& layout, const HeaderHints& hints, const std::string& path);
  static Result<CsvColumns> Match(const CsvLayout& layout, const ReadRequest& request, const std::string& path);
};

}  // namespace lakeload
