#pragma once

#include <span>

#include "flow/flow.h"
#include "plan/binder.h"
#include "sources/files/recognition.h"

namespace lakeload {

/// For 'onChange' = 'replace': plans to take out the rows that earlier loads of the `replaced` files left in the table.
/// `known` are all files of the load, which fills `path_column`.
Result<BatchOutput::Retraction> PlanRetraction(const PlanContext& context, const Ledger& ledger,
                                               std::span<const KnownFile* const> replaced,
                                               std::span<const KnownFile> known, const std::string& path_column);

Failure NoPathColumnFailure(std::string_view what);

}  // namespace lakeload
