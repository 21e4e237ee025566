#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace lakeload {

/// The certificates and the key in a store, which is PEM or PKCS12, as PEM. `option` names it in errors.
Result<std::string> KeyStoreAsPem(std::string_view option, std::string_view store, const std::string& password);

}  // namespace lakeload
