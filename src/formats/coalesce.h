#pragma once

#include "types/arrays.h"

namespace lakeload {

/// The values of `first` and, where it is NULL, those of `second`. Both have this type and one length.
Result<ArrayPtr> Coalesce(const DataType& type, const ArrayPtr& first, const ArrayPtr& second);

}  // namespace lakeload
