#pragma once

#include <optional>
#include <string>

#include "types/data_type.h"
#include "types/value.h"

// A checkpoint may hold a file's statistics as the struct `stats_parsed`, beside their JSON or in its place.

namespace lakeload {

/// The type of that struct for a table with this schema, marked for reading.
DataType StructStatisticsType(const Schema& schema);

/// Such a value as the `stats` of an add action.
std::optional<std::string> StructStatisticsToJson(const Value& value, const DataType& type);

/// The other way round. What is missing or malformed is NULL.
Value StructStatisticsFromJson(const std::optional<std::string>& stats, const DataType& type);

}  // namespace lakeload
