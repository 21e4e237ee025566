#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>

#include "lakeload/result_set.h"

namespace lakeload {

enum class OutputFormat : uint8_t { kTable, kCsv, kJsonLines, kParquet };

/// Writes all the rows to standard output, and flushes it. Not for Parquet.
Status PrintResult(ResultSet& result, OutputFormat format);

/// Standard output can hold only one Parquet file, and no one knows beforehand which result is the last.
class LastParquetResult {
 public:
  /// Writes the rows to a temporary file, in the place of those before.
  Status Keep(ResultSet& result);
  /// Copies that file, if there is one, to standard output.
  [[nodiscard]] Status Print() const;

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace lakeload
