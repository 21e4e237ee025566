#pragma once

#include "sources/log/table_changes.h"

namespace lakeload {

class KeySet;

/// Gives these columns of a destination's present rows. It may leave out rows whose first column is not in the set.
using RowFinder = std::function<Status(const Schema& columns, std::shared_ptr<const KeySet> wanted,
                                       const std::function<Status(BatchPtr)>& consume)>;

/// The changes with a value in each cell that was kUnchanged. It is that of the row's last change, or else the one that
/// `find_rows` gives, which may be empty, or else the one that the source has now.
Result<std::shared_ptr<ChangeBlocks>> FillUnchanged(const TableChanges& changes, const std::vector<std::string>& keys,
                                                    const RowFinder& find_rows, ChangeLog& log);

}  // namespace lakeload
