#pragma once

#include <optional>

#include "types/data_type.h"

namespace lakeload {

/// The narrowest type that holds every value of both, unchanged. Structs are united by name. Primitive types with no
/// wider one give STRING; a nested type beside another kind gives nothing.
std::optional<DataType> MergeTypes(const DataType& left, const DataType& right);

/// `type` with the struct fields, at any depth, that only `other` has.
DataType WithNewFields(const DataType& type, const DataType& other);

/// `type`, widened at any depth to hold the values of `other` where Delta's typeWidening allows that.
DataType Widened(const DataType& type, const DataType& other);

/// Without the struct fields that are VOID, as no table can hold those; VOID if none is left. An element or a map's
/// value that is VOID becomes STRING.
DataType WithoutVoid(const DataType& type);

/// With STRING for each VOID.
DataType VoidAsString(const DataType& type);

}  // namespace lakeload
