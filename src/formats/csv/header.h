#pragma once

#include <string_view>

#include "formats/csv/sample.h"
#include "formats/file_reader.h"

// Which row a table starts with, and whether that names its columns.

namespace lakeload {

inline constexpr std::string_view kAmbiguousLayout = "AMBIGUOUS_CSV_LAYOUT";

struct TableStart {
  /// In the sample.
  size_t row = 0;
  bool is_header = false;
  size_t known_names = 0;
  /// The header was assumed, and nothing speaks for or against that.
  bool is_guess = false;
};

/// The row that spells the most known names. Without one, `known_names` is 0.
TableStart FindKnownHeader(CsvSample& sample, const CsvOptions& options, const HeaderHints& hints);

/// Fails if rows above the header look like data, which passing over them would lose.
Status CheckRowsAbove(CsvSample& sample, size_t header, TextWindow& window);

/// By the rows' widths and shapes alone. Fails where those leave two readings. The sample must have rows.
Result<TableStart> FindTableStart(CsvSample& sample, const CsvOptions& options, TextWindow& window);

}  // namespace lakeload
