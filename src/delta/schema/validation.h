#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "types/data_type.h"

namespace lakeload {

/// The folder inside a table that holds its load history.
inline constexpr std::string_view kLedgerFolder = "_ledger";

/// Whether a Delta table can have this schema. One without columns is valid.
Status ValidateSchema(const Schema& schema, std::span<const std::string> partition_columns);
/// A table keeps the VOID columns and fields that another engine gave it, but gets no new ones.
Status CheckNoNewVoid(const Schema& schema, const Schema& before, const std::string& parent = "");

}  // namespace lakeload
