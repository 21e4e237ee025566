#include "types/arrays.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <cstring>

namespace lakeload {
namespace {

arrow::FieldVector ToArrowFields(const Schema& schema) {
  arrow::FieldVector fields;
  // Nullability is a constraint that the table writer checks, and no part of the layout.
  for (const Field& field : schema) fields.push_back(arrow::field(field.name, ToArrow(field.type)));
  return fields;
}

template <typename Builder>
Builder& As(arrow::ArrayBuilder& builder) {
  return static_cast<Builder&>(builder);
}

arrow::Status Append(arrow::ArrayBuilder& builder, const Value& value) {
  if (value.is_null()) return builder.AppendNull();
  switch (builder.type()->id()) {
    case arrow::Type::BOOL: return As<arrow::BooleanBuilder>(builder).Append(value.boolean());
    case arrow::Type::INT8: return As<arrow::Int8Builder>(builder).Append(static_cast<int8_t>(value.integer()));
    case arrow::Type::INT16: return As<arrow::Int16Builder>(builder).Append(static_cast<int16_t>(value.integer()));
    case arrow::Type::INT32: return As<arrow::Int32Builder>(builder).Append(static_cast<int32_t>(value.integer()));
    case arrow::Type::DATE32: return As<arrow::Date32Builder>(builder).Append(static_cast<int32_t>(value.integer()));
    case arrow::Type::INT64: return As<arrow::Int64Builder>(builder).Append(value.integer());
    case arrow::Type::TIMESTAMP: return As<arrow::TimestampBuilder>(builder).Append(value.integer());
    case arrow::Type::FLOAT: return As<arrow::FloatBuilder>(builder).Append(static_cast<float>(value.real()));
    case arrow::Type::DOUBLE: return As<arrow::DoubleBuilder>(builder).Append(value.real());
    case arrow::Type::DECIMAL128: {
      const Int128 unscaled = value.decimal();
      return As<arrow::FixedSizeBinaryBuilder>(builder).Append(reinterpret_cast<const uint8_t*>(&unscaled));
    }
    case arrow::Type::STRING:
    case arrow::Type::BINARY: return As<arrow::BinaryBuilder>(builder).Append(value.text());
    case arrow::Type::LIST: {
      auto& list = As<arrow::ListBuilder>(builder);
      ARROW_RETURN_NOT_OK(list.Append());
      for (const Value& item : value.items()) ARROW_RETURN_NOT_OK(Append(*list.value_builder(), item));
      return arrow::Status::OK();
    }
    case arrow::Type::MAP: {
      auto& map = As<arrow::MapBuilder>(builder);
      ARROW_RETURN_NOT_OK(map.Append());
      for (size_t i = 0; i < value.items().size(); ++i) {
        ARROW_RETURN_NOT_OK(Append(i % 2 == 0 ? *map.key_builder() : *map.item_builder(), value.items()[i]));
      }
      return arrow::Status::OK();
    }
    case arrow::Type::STRUCT: {
      ARROW_RETURN_NOT_OK(As<arrow::StructBuilder>(builder).Append());
      for (int i = 0; i < builder.num_children(); ++i)
        ARROW_RETURN_NOT_OK(Append(*builder.child(i), value.items().at(i)));
      return arrow::Status::OK();
    }
    default: return arrow::Status::Invalid("a value for a column of type ", builder.type()->ToString());
  }
}

template <typename GetValue>
Result<ArrayPtr> BuildArray(const DataType& type, size_t count, GetValue get_value) {
  const auto builder = TRY(FromArrow(arrow::MakeBuilder(ToArrow(type))));
  TRY(FromArrow(builder->Reserve(static_cast<int64_t>(count))));
  for (size_t i = 0; i < count; ++i) TRY(FromArrow(Append(*builder, get_value(i))));
  return FromArrow(builder->Finish());
}

template <typename T>
T FixedAt(const arrow::Array& array, int64_t row) {
  T value;
  std::memcpy(&value, array.data()->buffers[1]->data() + ((array.offset() + row) * sizeof(T)), sizeof(T));
  return value;
}

}  // namespace

std::shared_ptr<arrow::DataType> ToArrow(const DataType& type) {
  switch (type.kind()) {
    case TypeKind::kBoolean: return arrow::boolean();
    case TypeKind::kByte: return arrow::int8();
    case TypeKind::kShort: return arrow::int16();
    case TypeKind::kNull:
    case TypeKind::kInt:
    case TypeKind::kYearMonthInterval: return arrow::int32();
    case TypeKind::kLong:
    case TypeKind::kDayTimeInterval: return arrow::int64();
    case TypeKind::kDecimal: return arrow::decimal128(type.precision(), type.scale());
    case TypeKind::kFloat: return arrow::float32();
    case TypeKind::kDouble: return arrow::float64();
    case TypeKind::kString: return arrow::utf8();
    case TypeKind::kBinary:
    case TypeKind::kVariant: return arrow::binary();
    case TypeKind::kDate: return arrow::date32();
    case TypeKind::kTimestampNtz: return arrow::timestamp(arrow::TimeUnit::MICRO);
    case TypeKind::kTimestamp: return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case TypeKind::kArray: return arrow::list(ToArrowFields(type.children())[0]);
    case TypeKind::kMap: return arrow::map(ToArrow(type.children()[0].type), ToArrow(type.children()[1].type));
    case TypeKind::kStruct: return arrow::struct_(ToArrowFields(type.children()));
  }
  std::unreachable();
}

std::shared_ptr<arrow::Schema> ToArrowSchema(const Schema& schema) { return arrow::schema(ToArrowFields(schema)); }

Value ValueAt(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return {};
  Value::Items items;
  switch (array.type_id()) {
    case arrow::Type::BOOL: return static_cast<const arrow::BooleanArray&>(array).Value(row);
    case arrow::Type::INT8: return int64_t{FixedAt<int8_t>(array, row)};
    case arrow::Type::INT16: return int64_t{FixedAt<int16_t>(array, row)};
    case arrow::Type::INT32:
    case arrow::Type::DATE32: return FixedAt<int32_t>(array, row);
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP: return FixedAt<int64_t>(array, row);
    case arrow::Type::FLOAT: return double{FixedAt<float>(array, row)};
    case arrow::Type::DOUBLE: return FixedAt<double>(array, row);
    case arrow::Type::DECIMAL128: return FixedAt<Int128>(array, row);
    case arrow::Type::STRING:
    case arrow::Type::BINARY: return static_cast<const arrow::BinaryArray&>(array).GetView(row);
    case arrow::Type::LIST: {
      const auto& list = static_cast<const arrow::ListArray&>(array);
      for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
        items.push_back(ValueAt(*list.values(), i));
      }
      break;
    }
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapArray&>(array);
      for (int64_t i = map.value_offset(row); i < map.value_offset(row + 1); ++i) {
        items.push_back(ValueAt(*map.keys(), i));
        items.push_back(ValueAt(*map.items(), i));
      }
      break;
    }
    case arrow::Type::STRUCT:
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(array).fields()) {
        items.push_back(ValueAt(*field, row));
      }
      break;
    default: throw std::logic_error("No Spark type has the layout " + array.type()->ToString());
  }
  return Value(std::move(items));
}

Result<ArrayPtr> ArrayFromValues(const DataType& type, std::span<const Value> values) {
  return BuildArray(type, values.size(), [&](size_t i) -> const Value& { return values[i]; });
}

Result<ArrayPtr> RepeatValue(const DataType& type, const Value& value, int64_t count) {
  if (value.is_null()) return FromArrow(arrow::MakeArrayOfNull(ToArrow(type), count));
  const ArrayPtr one = TRY(ArrayFromValues(type, {&value, 1}));
  return FromArrow(arrow::MakeArrayFromScalar(*TRY(FromArrow(one->GetScalar(0))), count));
}

Result<ArrayPtr> ConstantColumn::Rows(int64_t count) {
  if (!longest_ || longest_->length() < count) {
    longest_ = TRY(RepeatValue(type_, value_, longest_ ? count + (count / 4) : count));
  }
  return longest_->length() == count ? longest_ : longest_->Slice(0, count);
}

Result<ArrayPtr> MapValues(const arrow::Array& array, const DataType& to,
                           const std::function<Result<Value>(const Value&)>& convert, int64_t& failed_row) {
  std::vector<Value> values(static_cast<size_t>(array.length()));
  for (int64_t row = 0; row < array.length(); ++row) {
    if (array.IsNull(row)) continue;
    Result<Value> converted = convert(ValueAt(array, row));
    if (!converted) failed_row = row;
    values[row] = TRY(std::move(converted));
  }
  return ArrayFromValues(to, values);
}

Result<BatchPtr> BatchFromRows(const Schema& schema, std::span<const Row> rows) {
  arrow::ArrayVector columns;
  for (size_t column = 0; column < schema.size(); ++column) {
    columns.push_back(TRY(
        BuildArray(schema[column].type, rows.size(), [&](size_t i) -> const Value& { return rows[i].at(column); })));
  }
  return arrow::RecordBatch::Make(ToArrowSchema(schema), std::ssize(rows), std::move(columns));
}

Failure FromArrowFailure(const arrow::Status& status) {
  if (status.IsOutOfMemory()) return Fail(kOutOfMemory, "{}", status.message());
  return Fail({status.IsIOError() ? "IO_ERROR" : "INVALID_DATA", ErrorKind::kRefusedByArrow}, "{}", status.message());
}

Status FromArrow(const arrow::Status& status) {
  if (!status.ok()) return FromArrowFailure(status);
  return {};
}

}  // namespace lakeload
