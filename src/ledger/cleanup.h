#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "delta/commit.h"

namespace lakeload {

/// For a commit that gets a checkpoint of the log: gives it a manifest, if it has none. A load then never looks far for
/// RESTOREs, and the log can be cut at that version.
Status CarryLedger(const Snapshot& table, Changes& changes);
/// After such a commit: deletes what has expired of the log and the ledger.
Status CleanUpLog(const Snapshot& base, int64_t committed_micros);

/// Those of these files, listed in the ledger's folder before the snapshot was opened, that no version in the log
/// needs. They include what running loads have staged.
/// A sink's state holds users' values, so like a data file it goes if it was replaced before `expired_micros`.
Result<std::vector<FileInfo>> UnusedLedgerFiles(const Snapshot& table, std::vector<FileInfo> files,
                                                int64_t expired_micros = 0);

/// The files in a folder that need not exist.
Result<std::vector<FileInfo>> ListIfThere(Storage& storage, const std::string& folder);

}  // namespace lakeload
