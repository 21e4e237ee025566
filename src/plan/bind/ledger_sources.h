#pragma once

#include <memory>

#include "delta/snapshot.h"
#include "plan/plan.h"

namespace lakeload {

/// `load_history`: the newest load of each file.
Result<std::shared_ptr<RowSource>> OpenLoadHistory(const Snapshot& table);

/// `load_rejects`: the records that those loads rejected.
Result<std::shared_ptr<RowSource>> OpenLoadRejects(const Snapshot& table);

/// cloud_files_state: the files that one stream, or any, has put in the table.
Result<std::shared_ptr<RowSource>> OpenStreamFiles(const Snapshot& table, const std::optional<std::string>& stream_id);

}  // namespace lakeload
