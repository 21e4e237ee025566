#pragma once

#include <string>

#include "delta/actions.h"
#include "formats/parquet/writer.h"

namespace lakeload {

/// The `stats` of an add action. Readers skip files by them, so each bound errs on the wide side.
std::string StatisticsToJson(const ParquetFileSummary& summary, const Properties& properties);

/// Whether a table with these columns and properties collects them for the column or struct field at this path.
bool HasStatistics(const Schema& schema, const std::vector<std::string>& path, const Properties& properties);

}  // namespace lakeload
