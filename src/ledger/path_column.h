#pragma once

#include <string>

#include "ledger/ledger.h"

namespace lakeload {

/// The table's STRING column that loads last filled with `_metadata.file_path`. Empty if there is none.
std::string RememberedPathColumn(const Ledger& ledger);

void RememberPathColumn(const std::string& column, StagedEntries& staged);

/// For the commit that renames columns or, with an empty new name, drops them: the action that makes the entries
/// name them as they then are. Nothing if no load has put paths into any. The old names are in lower case.
Result<std::optional<Txn>> RenamePathColumns(const Snapshot& table,
                                             const std::map<std::string, std::string>& new_names);

}  // namespace lakeload
