#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace lakeload {

/// MongoDB's extended JSON as a VARIANT, in which its numbers, decimals and dates have their types, and an ObjectId
/// is its digits. An error's message is a sentence about the event.
Result<std::string> MongoToVariant(std::string_view json);

}  // namespace lakeload
