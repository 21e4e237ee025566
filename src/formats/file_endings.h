#pragma once

#include <string>
#include <string_view>

namespace lakeload {

/// What follows the last dot of a file's name, in lower case, once `.gz` or the like is taken off. It may be empty.
std::string EndingOf(std::string_view path);

/// Whether the name is that of a compressed file or an archive.
bool HasPackedName(std::string_view path);

}  // namespace lakeload
