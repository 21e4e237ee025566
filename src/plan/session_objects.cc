#include "plan/session_objects.h"

#include "base/text.h"

namespace lakeload {

size_t VariableNameLength(std::span<const std::string> path) {
  if (path.size() > 2 && EqualsIgnoreCase(path[0], "system") && EqualsIgnoreCase(path[1], "session")) return 3;
  return path.size() > 1 && EqualsIgnoreCase(path[0], "session") ? 2 : 1;
}

Failure TemporaryInStoredText(std::string_view kind, std::string_view name) {
  return Fail("INVALID_TEMP_OBJ_REFERENCE", "The {} {} ends with the session, so a stored definition cannot use it.",
              kind, QuoteName(name));
}

}  // namespace lakeload
