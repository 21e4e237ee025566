#pragma once

#include <optional>
#include <string>

namespace lakeload {

/// RFC 4180. NULL is an empty field and the empty string is "", which is how COPY INTO reads them.
inline std::string CsvField(const std::optional<std::string>& text) {
  if (!text) return {};
  if (!text->empty() && text->find_first_of(",\"\r\n") == std::string::npos) return *text;
  std::string quoted = "\"";
  for (const char c : *text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace lakeload
