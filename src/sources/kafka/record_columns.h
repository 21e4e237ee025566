#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "types/arrays.h"

namespace lakeload {

/// The columns of read_kafka.
const Schema& KafkaSchema();

struct KafkaProjection {
  /// Indices into KafkaSchema.
  std::vector<size_t> columns;
  /// Otherwise `headers` is NULL.
  bool includes_headers = false;
};

/// Gathers records into batches.
class RecordColumns {
 public:
  explicit RecordColumns(KafkaProjection projection);
  ~RecordColumns();

  Status Append(const rd_kafka_message_t& record, const std::string& topic);
  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] bool is_full() const;
  Result<BatchPtr> Finish();

 private:
  KafkaProjection projection_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders_;
  int64_t rows_ = 0;
  size_t bytes_ = 0;
};

}  // namespace lakeload
