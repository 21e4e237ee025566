// Parquet stores a VARIANT as a group of its metadata and its value, and may shred parts of it into typed columns.
#pragma once

#include "formats/typed/stored_array.h"

namespace lakeload {

/// In a footer, says that the file has such groups without Parquet's annotation.
inline constexpr auto kVariantMark = "lakeload.hasVariants";

/// Whether these are the fields of such a group.
bool HasVariantFields(const arrow::DataType& stored);

/// From such a group to the layout of VARIANT. Checks each value.
Result<DataPtr> JoinVariants(const DataPtr& stored);

}  // namespace lakeload
