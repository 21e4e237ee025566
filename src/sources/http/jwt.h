#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace lakeload {

/// A JSON Web Token with these claims, signed by RS256 with a key in PEM. `key_id` may be empty.
Result<std::string> SignJwt(std::string_view claims, std::string_view private_key, std::string_view key_id);

}  // namespace lakeload
