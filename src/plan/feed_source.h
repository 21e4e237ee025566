#pragma once

#include <memory>
#include <vector>

#include "delta/change_feed.h"
#include "plan/plan.h"

namespace lakeload {

/// The rows of these files of the table's change data feed, with the columns of WithFeedColumns.
std::shared_ptr<RowSource> FeedSource(const Snapshot& table, std::vector<FeedFile> files, bool with_preimages = true);

}  // namespace lakeload
