#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/error.h"
#include "types/data_type.h"
#include "types/value.h"

// Each DataType has exactly one Arrow layout: decimal128, utf8 and binary with 32-bit offsets, date32, microsecond
// timestamps, int32 for VOID, binary for VARIANT, and list, map and struct. Every array that crosses a layer has it.

namespace lakeload {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

std::shared_ptr<arrow::DataType> ToArrow(const DataType& type);
std::shared_ptr<arrow::Schema> ToArrowSchema(const Schema& schema);

Value ValueAt(const arrow::Array& array, int64_t row);
Result<ArrayPtr> ArrayFromValues(const DataType& type, std::span<const Value> values);
Result<ArrayPtr> RepeatValue(const DataType& type, const Value& value, int64_t count);
Result<BatchPtr> BatchFromRows(const Schema& schema, std::span<const Row> rows);

/// One value for every row, built once and shared by batches of any length.
class ConstantColumn {
 public:
  ConstantColumn(DataType type, Value value) : type_(std::move(type)), value_(std::move(value)) {}

  Result<ArrayPtr> Rows(int64_t count);

 private:
  DataType type_;
  Value value_;
  ArrayPtr longest_;
};

/// Applies `convert` to each value that is not NULL. After an error, `failed_row` tells which caused it.
Result<ArrayPtr> MapValues(const arrow::Array& array, const DataType& to,
                           const std::function<Result<Value>(const Value&)>& convert, int64_t& failed_row);

Failure FromArrowFailure(const arrow::Status& status);

/// Turns an arrow::Status or arrow::Result into ours: `TRY(FromArrow(builder.Finish()))`.
Status FromArrow(const arrow::Status& status);
template <typename T>
Result<T> FromArrow(arrow::Result<T> result) {
  if (!result.ok()) return FromArrowFailure(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace lakeload
