#pragma once

#include <string>
#include <string_view>

namespace lakeload::binlog {

/// Prints a JSON column's stored form exactly as the server does.
void AppendJson(std::string_view stored, std::string& out);

}  // namespace lakeload::binlog
