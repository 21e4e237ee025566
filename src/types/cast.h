#pragma once

#include <string_view>

#include "base/error.h"
#include "types/data_type.h"
#include "types/text/number_text.h"
#include "types/time_zone.h"
#include "types/value.h"

namespace lakeload {

/// Whether a VARIANT can hold the type's values.
bool FitsVariant(const DataType& type, bool may_be_object);

/// Whether Spark's ANSI mode allows `CAST(from AS to)`.
bool CanCast(const DataType& from, const DataType& to);

/// Spark's `CAST` in ANSI mode, with its error classes. NULL stays NULL.
Result<Value> CastValue(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone = {});

/// The same from STRING, without the cost of a message.
Parsed<Value> CastText(std::string_view text, const DataType& to, const TimeZone& zone);

}  // namespace lakeload
