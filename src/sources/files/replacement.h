#pragma once

#include <span>

#include "plan/binder.h"
#include "query/rewrite.h"
#include "sources/files/recognition.h"

namespace lakeload {

/// For 'onChange' = 'replace': takes out the rows that earlier loads of the `replaced` files left in the table. `known`
/// are all files of the load, which fills `path_column`.
Result<Rewritten> RemoveEarlierRows(const PlanContext& context, Engine& engine, const Snapshot& table,
                                    const Ledger& ledger, std::span<const KnownFile* const> replaced,
                                    std::span<const KnownFile> known, const std::string& path_column, NewFiles& output);

Failure NoPathColumnFailure(std::string_view what);

}  // namespace lakeload
