#pragma once

#include <string>

#include "ledger/ledger.h"

namespace lakeload {

/// Among a manifest's states, it tells that the table is a clone of one whose load history was in doubt.
inline constexpr auto kDoubtfulCloneState = "lakeload.doubtfulClone";

/// Copies the files, rejects and states of `source` into the ledger of the table at `location`, and gives the action
/// for the commit that makes that table its clone. `replaced` is null if this is version 0.
///
/// The source's last version becomes that commit's, so that later loads rank higher. Earlier ones may be negative.
Result<Txn> CloneLedger(const Ledger& source, const std::string& location, const Snapshot* replaced,
                        const std::string& table_id);

}  // namespace lakeload
