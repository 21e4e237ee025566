#pragma once

#include "arguments.h"

namespace lakeload {

/// `lakeload serve` and `lakeload token`. They return the exit status.
int RunServer(const Arguments& arguments, const ServerOptions& options);
int RunTokenCommand(const Arguments& arguments, const TokenCommand& command);

}  // namespace lakeload
