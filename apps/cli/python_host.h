#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "arguments.h"

namespace lakeload {

// Commands whose files have Python in them go on in python/lakeload/_command.py.

/// What tells it the command, its path and the common options. Each word has its name before a `=`.
std::vector<std::string> PythonWords(const std::string& command, const Arguments& arguments, const std::string& path);

/// Returns only if Python does not start.
Error BecomePython(std::vector<std::string> words);

/// In a process of its own, which gets SIGTERM on a request to stop. Tells whether it has succeeded.
Result<bool> RunPython(std::vector<std::string> words, const std::stop_token& stop = {});

}  // namespace lakeload
