#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "delta/snapshot.h"

namespace lakeload {

struct VacuumOptions {
  /// By default, the table's.
  std::optional<int64_t> retention_micros;
  bool dry_run = false;
  /// A folder to leave alone, should it lie inside the table's.
  std::string spared;
};

/// Deletes, or in a dry run only names, the files that no version within the retention needs: those that have left
/// the table, and what killed statements left.
Result<std::vector<std::string>> Vacuum(const Snapshot& table, const VacuumOptions& options,
                                        const Monitor& monitor = {});

}  // namespace lakeload
