#pragma once

#include <optional>
#include <string>

#include "formats/csv/scanner.h"

// Why a record may not be what its writer meant, and which option would help.

namespace lakeload {

/// For a record with text after a quote, or with another number of fields than `columns`.
std::string RemedyFor(const CsvScanner& scanner, const CsvRecord& record, size_t columns);

/// The field in which a quote or an escape has joined lines that each look like a whole record. `line_end` is the
/// offset in the record of its first line's end.
std::optional<size_t> FindSwallowedLines(const CsvScanner& scanner, const CsvRecord& record, size_t line_end);

}  // namespace lakeload
