#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.h"

namespace lakeload {

struct JaasLogin {
  /// The class without its package, such as `PlainLoginModule`.
  std::string module;
  std::map<std::string, std::string> options;
};

/// Reads `package.Module required name="value" ...;`. No error quotes the text, as it holds a password.
Result<JaasLogin> ParseJaas(std::string_view text);

}  // namespace lakeload
