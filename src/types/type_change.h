#pragma once

#include "base/error.h"
#include "types/arrays.h"
#include "types/time_zone.h"

// Giving stored values another type. This is stricter than store.h, as nobody can load them again: a value must come
// back from the new type as it was. Struct fields are matched by name, and a nested value becomes a STRING as JSON.

namespace lakeload {

/// Whether any value of `from` could be changed so.
bool CanChangeType(const DataType& from, const DataType& to);

/// An error's message is a clause that names the value, as in "'1.5' would be lost or changed as INT".
Result<Value> ChangeType(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone);
Result<ArrayPtr> ChangeType(const ArrayPtr& array, const DataType& from, const DataType& to, const TimeZone& zone);

}  // namespace lakeload
