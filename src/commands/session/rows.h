#pragma once

#include <vector>

#include "lakeload/rows.h"
#include "types/data_type.h"

namespace lakeload {

std::vector<ResultColumn> ResultColumnsOf(const Schema& schema);

}  // namespace lakeload
