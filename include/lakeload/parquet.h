#pragma once

#include <functional>
#include <string_view>

#include "lakeload/result.h"
#include "lakeload/result_set.h"

namespace lakeload {

/// In place of Next: hands all the rows of a Session's result to `write`, as the bytes of one Parquet file.
Status WriteParquet(ResultSet& rows, const std::function<Status(std::string_view)>& write);

}  // namespace lakeload
