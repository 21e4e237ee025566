#include "sources/database/postgresql_copy.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include "sources/database/client.h"
#include "sources/database/postgresql_wire.h"

namespace lakeload {
namespace {

using TypePtr = std::shared_ptr<arrow::DataType>;
// A NULL has no address.
using Cells = std::span<const std::string_view>;

TypePtr TypeOf(uint32_t id) {
  // The id of each type, and that of its arrays.
  static const std::vector<std::tuple<uint32_t, uint32_t, TypePtr>> kTypes = {
      {16, 1000, arrow::boolean()},
      {17, 1001, arrow::binary()},
      {20, 1016, arrow::int64()},
      {21, 1005, arrow::int16()},
      {23, 1007, arrow::int32()},
      {25, 1009, arrow::utf8()},
      {700, 1021, arrow::float32()},
      {701, 1022, arrow::float64()},
      {1042, 1014, arrow::utf8()},
      {1043, 1015, arrow::utf8()},
      {1082, 1182, arrow::date32()},
      {1114, 1115, arrow::timestamp(arrow::TimeUnit::MICRO)},
      {1184, 1185, arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")}};
  for (const auto& [own, of_arrays, type] : kTypes) {
    if (id == own || id == of_arrays) return id == own ? type : arrow::list(type);
  }
  return nullptr;
}

Failure Malformed() { return Fail(kDatabaseQueryFailed, "The server has sent rows that are not in COPY's format."); }

std::string_view TakeCell(BigEndianReader& in) {
  const auto size = in.Number<int32_t>();
  return size < 0 ? std::string_view() : in.Bytes(size);
}

// A float has the bits of the integer `Wire`.
template <typename Builder, typename Wire>
Result<ArrayPtr> Numbers(Cells cells, const TypePtr& type, Wire epoch = 0) {
  Builder builder(type, arrow::default_memory_pool());
  TRY(FromArrow(builder.Reserve(std::ssize(cells))));
  for (const std::string_view cell : cells) {
    if (cell.begin() == nullptr) {
      builder.UnsafeAppendNull();
      continue;
    }
    if (cell.size() != sizeof(Wire)) return Malformed();
    Wire number = BigEndianReader(cell).Number<Wire>();
    if (__builtin_add_overflow(number, epoch, &number))
      return Fail("DATABASE_VALUE_DOES_NOT_FIT", "The database has a time that lies too far ahead. Mend the value.");
    if constexpr (std::is_floating_point_v<typename Builder::value_type>) {
      builder.UnsafeAppend(std::bit_cast<typename Builder::value_type>(number));
    } else {
      builder.UnsafeAppend(static_cast<Builder::value_type>(number));
    }
  }
  return FromArrow(builder.Finish());
}

template <typename Builder>
Result<ArrayPtr> Strings(Cells cells) {
  Builder builder;
  size_t bytes = 0;
  for (const std::string_view cell : cells) bytes += cell.size();
  TRY(FromArrow(builder.Reserve(std::ssize(cells))));
  TRY(FromArrow(builder.ReserveData(static_cast<int64_t>(bytes))));
  for (const std::string_view cell : cells)
    cell.begin() == nullptr ? builder.UnsafeAppendNull() : builder.UnsafeAppend(cell);
  return FromArrow(builder.Finish());
}

Result<ArrayPtr> Decode(Cells cells, const TypePtr& type);

Result<ArrayPtr> Lists(Cells cells, const TypePtr& type) {
  std::vector<std::string_view> elements;
  arrow::Int32Builder starts;
  for (const std::string_view cell : cells) {
    TRY(FromArrow(cell.begin() == nullptr ? starts.AppendNull()
                                          : starts.Append(static_cast<int32_t>(elements.size()))));
    if (cell.begin() == nullptr) continue;
    BigEndianReader in(cell);
    const auto dimensions = in.Number<uint32_t>();
    in.Expect(dimensions <= 1);
    // Whether it has a NULL and its elements' type, then each dimension's length and lower bound.
    in.Bytes(2 * sizeof(uint32_t) * (size_t{1} + dimensions));
    while (in.has_more()) elements.push_back(TakeCell(in));
    if (!in.is_sound()) return Malformed();
  }
  TRY(FromArrow(starts.Append(static_cast<int32_t>(elements.size()))));
  const ArrayPtr values = TRY(Decode(elements, type->field(0)->type()));
  return FromArrow(arrow::ListArray::FromArrays(type, *TRY(FromArrow(starts.Finish())), *values));
}

Result<ArrayPtr> Decode(Cells cells, const TypePtr& type) {
  switch (type->id()) {
    case arrow::Type::BOOL: return Numbers<arrow::BooleanBuilder, uint8_t>(cells, type);
    case arrow::Type::INT16: return Numbers<arrow::Int16Builder, int16_t>(cells, type);
    case arrow::Type::INT32: return Numbers<arrow::Int32Builder, int32_t>(cells, type);
    case arrow::Type::INT64: return Numbers<arrow::Int64Builder, int64_t>(cells, type);
    case arrow::Type::FLOAT: return Numbers<arrow::FloatBuilder, int32_t>(cells, type);
    case arrow::Type::DOUBLE: return Numbers<arrow::DoubleBuilder, int64_t>(cells, type);
    case arrow::Type::DATE32: return Numbers<arrow::Date32Builder, int32_t>(cells, type, kPgEpochDays);
    case arrow::Type::TIMESTAMP: return Numbers<arrow::TimestampBuilder, int64_t>(cells, type, kPgEpochMicros);
    case arrow::Type::STRING: return Strings<arrow::StringBuilder>(cells);
    case arrow::Type::BINARY: return Strings<arrow::BinaryBuilder>(cells);
    default: return Lists(cells, type);
  }
}

}  // namespace

Result<PgCopyDecoder> PgCopyDecoder::For(std::span<const uint32_t> type_ids) {
  arrow::FieldVector fields;
  for (const uint32_t id : type_ids) {
    const TypePtr type = TypeOf(id);
    if (!type) return Fail(kDatabaseQueryFailed, "The server's type {} cannot be read as it is.", id);
    fields.push_back(arrow::field("", type));
  }
  PgCopyDecoder decoder;
  decoder.cells_.resize(fields.size());
  decoder.schema_ = arrow::schema(std::move(fields));
  return decoder;
}

Result<BatchPtr> PgCopyDecoder::TakeBatch() {
  BigEndianReader in(bytes_.view());
  bytes_.Resize(0);
  if (std::exchange(has_header_, false)) {
    // A signature and flags, and then an extension.
    constexpr size_t kFixedBytes = 15;
    in.Expect(in.Bytes(kFixedBytes).starts_with("PGCOPY"));
    in.Bytes(in.Number<uint32_t>());
  }
  for (std::vector<std::string_view>& column : cells_) column.clear();
  int64_t rows = 0;
  for (; in.has_more(); ++rows) {
    const auto width = in.Number<int16_t>();
    if (width < 0) break;
    in.Expect(width == std::ssize(cells_));
    for (std::vector<std::string_view>& column : cells_) column.push_back(TakeCell(in));
  }
  if (!in.is_sound()) return Malformed();
  std::vector<ArrayPtr> columns;
  columns.reserve(cells_.size());
  for (const auto& field : schema_->fields()) columns.push_back(TRY(Decode(cells_[columns.size()], field->type())));
  return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
}

}  // namespace lakeload
