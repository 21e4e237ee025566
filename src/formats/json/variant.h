#pragma once

#include <string_view>

#include "base/error.h"
#include "formats/json/cursor.h"
#include "types/variant/builder.h"

namespace lakeload {

/// Adds the value that starts with `token`, which `in` has just read. False if it is malformed.
bool AddJson(JsonCursor& in, const JsonCursor::Token& token, VariantBuilder& builder);

/// Standard JSON as a VARIANT, whose bytes last until this thread's next call.
Result<std::string_view> JsonToVariant(std::string_view json);

}  // namespace lakeload
