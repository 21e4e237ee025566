#pragma once

#include <string>

#include "types/data_type.h"
#include "types/time_zone.h"
#include "types/value.h"

namespace lakeload {

/// Of one of a nested value's items.
const DataType& ItemType(const DataType& type, size_t index);

/// What Spark's `CAST(value AS STRING)` gives: `1.0E10`, `12.50`, `2026-10-24 08:30:00.5`, `[1, null]`. A VARIANT
/// is JSON, so that its strings keep their quotes.
std::string ValueToText(const Value& value, const DataType& type, const TimeZone& zone = {});

/// JSON with exact digits for numbers. NaN, infinities, dates and timestamps are strings as ValueToText spells them,
/// BINARY is base64, and structs and maps are objects.
void AppendValueJson(const Value& value, const DataType& type, const TimeZone& zone, std::string& out);

}  // namespace lakeload
