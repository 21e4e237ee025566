#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "types/batch_stream.h"

namespace lakeload {

/// Makes batches of the rows of PostgreSQL's `COPY ... (FORMAT binary)`. It knows only the types that
/// PostgresqlColumns casts to.
class PgCopyDecoder {
 public:
  /// Takes the ids of the columns' types.
  static Result<PgCopyDecoder> For(std::span<const uint32_t> type_ids);

  [[nodiscard]] const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }
  /// Takes one message, which has one row. The first starts with the header, and the last has only the trailer.
  void Add(std::string_view message) { bytes_.Append(message); }
  [[nodiscard]] size_t size() const { return bytes_.size(); }
  /// Of the rows that were added since the last call.
  Result<BatchPtr> TakeBatch();

 private:
  std::shared_ptr<arrow::Schema> schema_;
  ByteBuffer bytes_;
  bool has_header_ = true;
  std::vector<std::vector<std::string_view>> cells_;
};

}  // namespace lakeload
