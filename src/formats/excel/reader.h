#pragma once

#include <memory>

#include "formats/file_reader.h"

namespace lakeload {

/// Reads a SheetFile, and any other file as CSV.
std::unique_ptr<FileReader> NewExcelReader(const ReadRequest& request);

}  // namespace lakeload
