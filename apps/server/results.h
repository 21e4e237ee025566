#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "lakeload/result_set.h"

namespace lakeload {

enum class ResultFormat : uint8_t { kJsonArray, kCsv };

struct ResultRequest {
  ResultFormat format = ResultFormat::kJsonArray;
  /// The chunks are fetched through links.
  bool is_linked = false;
  /// The result is cut off at these.
  int64_t row_limit = std::numeric_limits<int64_t>::max();
  int64_t byte_limit = std::numeric_limits<int64_t>::max();
};

struct ResultChunk {
  int64_t row_offset = 0;
  int64_t row_count = 0;
  /// A whole document of the format. Only the first has CSV's header.
  std::string bytes;
};

struct EncodedResult {
  std::vector<ResultColumn> columns;
  /// None if there are no rows. An inline result has at most one.
  std::vector<ResultChunk> chunks;
  int64_t row_count = 0;
  int64_t byte_count = 0;
  bool is_truncated = false;
};

/// Fails as soon as the result is larger than the server holds.
Result<EncodedResult> EncodeResult(ResultSet& rows, const ResultRequest& request);

}  // namespace lakeload
