#pragma once

#include <string>
#include <string_view>

namespace lakeload {

/// The SQL string literal that has this value.
std::string QuoteString(std::string_view value);
/// A name that SQL takes as it is, even where it is a keyword.
std::string InBackticks(std::string_view name);

}  // namespace lakeload
