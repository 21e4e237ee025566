#pragma once

#include "arguments.h"

namespace lakeload {

/// `lakeload check`. Gives the exit status.
int RunCheckCommand(const Arguments& arguments, const std::string& path);

}  // namespace lakeload
