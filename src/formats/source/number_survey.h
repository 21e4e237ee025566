#pragma once

#include "base/error.h"
#include "formats/file_reader.h"
#include "storage/storage.h"

namespace lakeload {

/// Settles how a file writes its numbers, from all of its columns, those that the request does not read too. The
/// result is the same for every range of the file. Checking the currencies takes a pass over all of it.
Result<NumberConventions> SettleNumbers(const ReadRequest& request, InputFile& file, bool checks_currencies);

}  // namespace lakeload
