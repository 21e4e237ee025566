#pragma once

#include <string>

#include "ledger/ledger.h"

namespace lakeload {

/// The table's STRING column that loads last filled with `_metadata.file_path`. Empty if there is none.
std::string RememberedPathColumn(const Ledger& ledger);

void RememberPathColumn(const std::string& column, StagedEntries& staged);

}  // namespace lakeload
