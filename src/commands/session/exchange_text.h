#pragma once

#include <string>

#include "types/data_type.h"
#include "types/value.h"

namespace lakeload {

/// As ResultSet::ExchangeText, for a value that is not NULL.
std::string ToExchangeText(const Value& value, const DataType& type);

}  // namespace lakeload
