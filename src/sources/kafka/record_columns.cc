#include "sources/kafka/record_columns.h"

#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include "base/text.h"

namespace lakeload {
namespace {

enum Column : uint8_t { kKey, kValue, kTopic, kPartition, kOffset, kTimestamp, kTimestampType, kHeaders };

constexpr int64_t kBatchRows = 8192;
constexpr size_t kBatchBytes = 512 << 10;

arrow::Status AppendBytes(arrow::ArrayBuilder& column, const void* bytes, size_t size) {
  if (bytes == nullptr) return column.AppendNull();
  return static_cast<arrow::BinaryBuilder&>(column).Append(static_cast<const char*>(bytes), static_cast<int32_t>(size));
}

arrow::Status AppendTimestamp(arrow::ArrayBuilder& column, const rd_kafka_message_t& record) {
  int64_t micros = 0;
  if (__builtin_mul_overflow(rd_kafka_message_timestamp(&record, nullptr), 1000, &micros)) return column.AppendNull();
  return static_cast<arrow::TimestampBuilder&>(column).Append(micros);
}

// As Java numbers them: -1 for none, 0 for the producer's time, 1 for the server's.
int32_t TimestampTypeOf(const rd_kafka_message_t& record) {
  rd_kafka_timestamp_type_t type{};
  rd_kafka_message_timestamp(&record, &type);
  return static_cast<int32_t>(type) - 1;
}

arrow::Status AppendHeaders(arrow::ArrayBuilder& column, const rd_kafka_message_t& record, size_t& bytes) {
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&record, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR || rd_kafka_header_cnt(headers) == 0)
    return column.AppendNull();
  auto& list = static_cast<arrow::ListBuilder&>(column);
  auto& entry = static_cast<arrow::StructBuilder&>(*list.value_builder());
  ARROW_RETURN_NOT_OK(list.Append());
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; ++i) {
    std::string key = name;
    while (const std::optional<size_t> invalid = FindInvalidUtf8(key)) key.replace(*invalid, 1, "\uFFFD");
    ARROW_RETURN_NOT_OK(entry.Append());
    ARROW_RETURN_NOT_OK(AppendBytes(*entry.field_builder(0), key.data(), key.size()));
    ARROW_RETURN_NOT_OK(AppendBytes(*entry.field_builder(1), value, size));
    bytes += key.size() + size;
  }
  return arrow::Status::OK();
}

}  // namespace

const Schema& KafkaSchema() {
  static const Schema kSchema = {
      {"key", TypeKind::kBinary},
      {"value", TypeKind::kBinary},
      {"topic", TypeKind::kString},
      {"partition", TypeKind::kInt},
      {"offset", TypeKind::kLong},
      {"timestamp", TypeKind::kTimestamp},
      {"timestampType", TypeKind::kInt},
      {"headers", DataType::Array(DataType::Struct({{"key", TypeKind::kString}, {"value", TypeKind::kBinary}}))}};
  return kSchema;
}

RecordColumns::RecordColumns(KafkaProjection projection) : projection_(std::move(projection)) {
  Schema schema;
  for (const size_t column : projection_.columns) {
    schema.push_back(KafkaSchema()[column]);
    builders_.push_back(arrow::MakeBuilder(ToArrow(schema.back().type)).ValueOrDie());
  }
  schema_ = ToArrowSchema(schema);
}

RecordColumns::~RecordColumns() = default;

Status RecordColumns::Append(const rd_kafka_message_t& record, const std::string& topic) {
  const auto append = [&](size_t column, arrow::ArrayBuilder& to) {
    switch (column) {
      case kKey: return AppendBytes(to, record.key, record.key_len);
      case kValue: return AppendBytes(to, record.payload, record.len);
      case kTopic: return AppendBytes(to, topic.data(), topic.size());
      case kPartition: return static_cast<arrow::Int32Builder&>(to).Append(record.partition);
      case kOffset: return static_cast<arrow::Int64Builder&>(to).Append(record.offset);
      case kTimestamp: return AppendTimestamp(to, record);
      case kTimestampType: return static_cast<arrow::Int32Builder&>(to).Append(TimestampTypeOf(record));
      default: return projection_.includes_headers ? AppendHeaders(to, record, bytes_) : to.AppendNull();
    }
  };
  for (size_t i = 0; i < builders_.size(); ++i) {
    if (const arrow::Status status = append(projection_.columns[i], *builders_[i]); !status.ok())
      return FromArrowFailure(status);
  }
  ++rows_;
  bytes_ += record.key_len + record.len;
  return {};
}

bool RecordColumns::is_full() const { return rows_ >= kBatchRows || bytes_ >= kBatchBytes; }

Result<BatchPtr> RecordColumns::Finish() {
  std::vector<ArrayPtr> arrays;
  arrays.reserve(builders_.size());
  for (const auto& builder : builders_) arrays.push_back(TRY(FromArrow(builder->Finish())));
  bytes_ = 0;
  return arrow::RecordBatch::Make(schema_, std::exchange(rows_, 0), std::move(arrays));
}

}  // namespace lakeload
