#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "delta/actions.h"
#include "storage/storage.h"

namespace lakeload {

/// The file that holds the vector, as the log would spell its path. Nothing without a vector, or for an inline one.
Result<std::optional<std::string>> DeletionVectorPath(const std::optional<DeletionVector>& vector);

/// Whether the row with this number in its data file is deleted. Thread-safe.
using IsRowDeleted = std::function<bool(int64_t row)>;

/// Empty for a file without a vector.
Result<IsRowDeleted> ReadDeletionVector(Storage& storage, const std::string& location, const AddFile& file);

}  // namespace lakeload
