#pragma once

#include <functional>
#include <vector>

#include "sources/files/load.h"

namespace lakeload {

/// With what is known of the file before it is read.
LedgerEntry NewEntry(const KnownFile& file, const std::string& source);

/// The same with what the earlier entry knows, for a file that is not read again. If the content has changed, the
/// entry stays one of the old content.
LedgerEntry RepeatedEntry(const KnownFile& file, const std::string& source);

/// Stages an entry for each of the files, and what keeps track of those that have left a key. A load may have a
/// million files, so each entry is made only as it is written.
Result<StagedEntries> StageEntries(const Ledger& ledger, std::vector<const KnownFile*> files, const std::string& source,
                                   const std::function<LedgerEntry(const KnownFile&)>& entry_of);

/// Tells of the new files, each with its ContentHash, that have the content of another or of one in the ledger.
void NoticeTwins(const Monitor& monitor, const Ledger& ledger, const LoadIndex* index,
                 std::vector<std::pair<uint64_t, const SourceFile*>> contents);

}  // namespace lakeload
