#pragma once

#include <string>
#include <vector>

#include "table/transaction.h"

namespace lakeload {

inline constexpr ErrorClass kTableMovedOn{"DELTA_CONCURRENT_WRITE", ErrorKind::kConcurrentChange};

/// CREATE OR REPLACE TABLE, whether or not a table is there. The load history starts empty if the new table has no
/// files, and is kept otherwise. If the files were computed from the table itself, `read_version` says from which
/// version, and any later one is an error of the class kTableMovedOn.
Status CreateOrReplaceTable(Transaction& transaction, const TableDefinition& definition,
                            const std::vector<AddFile>& files = {}, std::optional<int64_t> read_version = {});

}  // namespace lakeload
