#include "lakeload/quoting.h"

#include "base/text.h"

namespace lakeload {

std::string QuoteString(std::string_view value) {
  std::string literal = "'";
  for (const char c : value) {
    // `${` would start a variable.
    if (c == '\\' || c == '\'' || (c == '{' && literal.ends_with('$'))) literal += '\\';
    literal += c;
  }
  return literal + "'";
}

std::string InBackticks(std::string_view name) { return "`" + ReplaceAll(name, "`", "``") + "`"; }

}  // namespace lakeload
