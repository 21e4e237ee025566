#include "formats/file_endings.h"

#include "base/text.h"
#include "formats/decompressor.h"
#include "storage/path.h"

namespace lakeload {

std::string EndingOf(std::string_view path) {
  std::string_view name = FileName(path);
  if (CompressionOfFileName(name)) name = name.substr(0, name.rfind('.'));
  // Rotation adds a number or a date, as in `app.jsonl.1`.
  if (const size_t dot = name.rfind('.'); name.find_first_not_of("0123456789-_", dot + 1) == std::string_view::npos)
    name = name.substr(0, dot);
  return name.contains('.') ? ToLower(name.substr(name.rfind('.') + 1)) : "";
}

bool HasPackedName(std::string_view path) {
  const std::string ending = EndingOf(path);
  return CompressionOfFileName(FileName(path)) || ending == "zip" || ending == "tar";
}

}  // namespace lakeload
