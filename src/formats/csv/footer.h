#pragma once

#include <cstdint>
#include <span>

#include "formats/csv/layout.h"
#include "formats/csv/scanner.h"

namespace lakeload {

/// The last rows of a file that are no part of its table.
struct CsvFooter {
  int64_t offset = INT64_MAX;
  /// Not counting empty ones.
  int64_t rows = 0;
};

/// Whether a block that ends in this record could end in a footer: it is a row of totals, or a lone note.
bool MayBeInFooter(CsvScanner& scanner, const CsvRecord& record, size_t columns);

/// The last `skipFooter` rows or, without that option, a last row of totals with the notes below it, or notes that an
/// empty line sets apart. Moves the scanner, which has the file open.
Result<CsvFooter> FindCsvFooter(CsvScanner& scanner, const CsvLayout& layout, const CsvOptions& options,
                                int64_t file_size);

}  // namespace lakeload
