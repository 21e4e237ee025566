#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrays.h"
#include "types/time_zone.h"

// Values as a file stores them. Only the names in a nested array's type count: its children state their own types.

namespace lakeload {

using DataPtr = std::shared_ptr<arrow::ArrayData>;
using LayoutPtr = std::shared_ptr<arrow::DataType>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// A timestamp with nanoseconds. Arrow's own end at the years 1677 and 2262.
struct FineTime {
  int64_t micros = 0;
  int64_t nanos = 0;
};

/// Layouts that Arrow lacks. They are told from other fixed-size binaries by their addresses.
const LayoutPtr& FineTimeLayout(bool is_instant);
const LayoutPtr& ParquetIntervalLayout();
/// In the same way, VARIANT is told from BINARY.
const LayoutPtr& VariantLayout();
bool IsFineTime(const arrow::ArrayData& data);

/// With the layouts of arrays.h throughout, but for Arrow's null type, FineTime and the types that Delta lacks.
Result<DataPtr> Simplify(DataPtr data);

/// The arrays that hold no others, in the order of the schema. A child that is null has none.
std::vector<arrow::ArrayData*> LeavesOf(arrow::ArrayData& data);

// The rest takes what Simplify gives.

/// Nothing for a nested type, and for one that Delta lacks. A timestamp without a zone is TIMESTAMP_NTZ.
std::optional<DataType> LeafTypeOf(const arrow::ArrayData& data);
/// What inference gives: TIMESTAMP for all timestamps, and for a type that Delta lacks STRING, or seconds for a
/// duration.
Result<DataType> InferredTypeOf(const arrow::ArrayData& data, int depth = 0);

std::string FineTimeToText(const arrow::ArrayData& data, int64_t row, const TimeZone& zone);
/// A string that is not UTF-8 is given as BINARY.
void AppendStoredJson(const DataPtr& data, int64_t row, const TimeZone& zone, std::string& out);
/// A map's key as the name of a JSON member.
std::string KeyToText(const DataPtr& keys, int64_t row, const TimeZone& zone);

Result<DataPtr> NullsOf(const DataType& type, int64_t length);

// For making them. These throw std::bad_alloc.

BufferPtr NewBuffer(size_t bytes);
BufferPtr CopyToBuffer(std::string_view bytes);
/// A bit for each byte, which is set unless the byte is 0.
BufferPtr BitmapOf(std::string_view bytes);
LayoutPtr StructLayout(const std::vector<std::string>& names);
/// The entries of a map.
DataPtr PairUp(DataPtr keys, DataPtr values);

}  // namespace lakeload
